#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// The whole file and a zero after it, for the caller to free. Null if it cannot be read.
static inline char* read_whole_file(const char* folder, const char* name, size_t* size) {
  char path[4096];
  if (snprintf(path, sizeof(path), "%s/%s", folder != NULL ? folder : ".", name) >= (int)sizeof(path)) return NULL;
  FILE* file = fopen(path, "rb");
  if (file == NULL) return NULL;
  const long length = fseek(file, 0, SEEK_END) == 0 ? ftell(file) : -1;
  char* bytes = length >= 0 ? (char*)calloc((size_t)length + 1, 1) : NULL;
  rewind(file);
  *size = (size_t)length;
  if (bytes != NULL && fread(bytes, 1, *size, file) != *size) {
    free(bytes);
    bytes = NULL;
  }
  fclose(file);
  return bytes;
}

// The file starts with a tag, which tells it from that of any other model.
static inline char* read_weights(const char* folder, size_t size, const char* tag) {
  size_t found = 0;
  char* bytes = read_whole_file(folder, "weights.bin", &found);
  if (bytes != NULL && found == size && strcmp(bytes, tag) == 0) return bytes;
  fprintf(stderr, "weights.bin in '%s' %s\n", folder != NULL ? folder : ".",
          bytes == NULL ? "cannot be read" : "is not the one that was compiled with this model");
  free(bytes);
  return NULL;
}
