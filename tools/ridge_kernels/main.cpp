#include "bench/programs/programs.h"

int main(int argc, char** argv) { return ridge::kernels_main(argc, argv); }
