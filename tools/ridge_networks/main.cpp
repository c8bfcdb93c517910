#include "bench/programs/programs.h"

int main(int argc, char** argv) { return ridge::networks_main(argc, argv); }
