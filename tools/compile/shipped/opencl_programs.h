#pragma once

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdint.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "files.h"

typedef struct {
  const char *name, *source_hash, *options;
} program;

// The contents of cl-compiled-program.bin, in version 1 of Ridge's format. It may be missing.
typedef struct {
  char* bytes;
  size_t size;
} program_cache;

static int failed_at(cl_int status, const char* action) {
  if (status != CL_SUCCESS) fprintf(stderr, "OpenCL: error %d in %s\n", (int)status, action);
  return status != CL_SUCCESS;
}

// Without the spaces that some drivers put around it.
static const char* device_text(cl_device_id device, cl_device_info which, char text[256]) {
  memset(text, 0, 256);
  clGetDeviceInfo(device, which, 255, text, NULL);
  for (size_t length = strlen(text); length > 0 && text[length - 1] == ' '; --length) text[length - 1] = 0;
  return text + strspn(text, " ");
}

static int has_field(const char* description, const char* name, const char* value) {
  char field[1024];
  snprintf(field, sizeof(field), "\"%s\":\"%s\"", name, value);
  return strstr(description, field) != NULL;
}

// An entry is its size, its checksum, a line that describes it, and the binary. Null if there is none for this device.
static const unsigned char* find_binary(const program_cache* cache, const program* wanted, cl_device_id device,
                                        size_t* size) {
  const size_t header_bytes = 32;
  uint64_t frame[2];
  if (cache->bytes == NULL || cache->size < header_bytes || memcmp(cache->bytes, "RIDGECLP\1\0", 10) != 0) return NULL;
  for (size_t at = header_bytes; cache->size - at >= sizeof(frame); at += frame[0]) {
    memcpy(frame, cache->bytes + at, sizeof(frame));
    at += sizeof(frame);
    if (frame[0] > cache->size - at) break;
    const char* body = cache->bytes + at;
    const char* line_end = (const char*)memchr(body, '\n', frame[0]);
    char line[2048], text[256];
    if (line_end == NULL) continue;
    snprintf(line, sizeof(line), "%.*s", (int)(line_end - body), body);
    if (has_field(line, "source_hash", wanted->source_hash) && has_field(line, "options", wanted->options) &&
        has_field(line, "device", device_text(device, CL_DEVICE_NAME, text)) &&
        has_field(line, "driver", device_text(device, CL_DRIVER_VERSION, text)) &&
        XXH3_64bits(body, frame[0]) == frame[1]) {
      *size = frame[0] - (size_t)(line_end + 1 - body);
      return (const unsigned char*)line_end + 1;
    }
  }
  return NULL;
}

static cl_program load_program(cl_context context, cl_device_id device, const program_cache* cache,
                               const program* wanted) {
  size_t size = 0;
  const unsigned char* binary = find_binary(cache, wanted, device, &size);
  cl_program made = binary != NULL ? clCreateProgramWithBinary(context, 1, &device, &size, &binary, NULL, NULL) : NULL;
  if (made == NULL || clBuildProgram(made, 1, &device, wanted->options, NULL, NULL) == CL_SUCCESS) return made;
  clReleaseProgram(made);
  return NULL;
}

static cl_program build_program(cl_context context, cl_device_id device, const char* folder, const program* wanted) {
  char name[64];
  size_t size = 0;
  snprintf(name, sizeof(name), "%s.cl", wanted->name);
  char* source = read_whole_file(folder, name, &size);
  if (source == NULL) {
    fprintf(stderr, "%s cannot be read, and there is no compiled program for this device\n", name);
    return NULL;
  }
  cl_int status;
  cl_program made = clCreateProgramWithSource(context, 1, (const char**)&source, &size, &status);
  free(source);
  if (failed_at(status, name)) return NULL;
  // A device that cannot round correctly refuses the last options, and the kernels then do without.
  cl_device_fp_config abilities = 0;
  clGetDeviceInfo(device, CL_DEVICE_SINGLE_FP_CONFIG, sizeof(abilities), &abilities, NULL);
  char options[1024];
  snprintf(options, sizeof(options), "%s", wanted->options);
  char* rounding = strstr(options, " -cl-fp32-correctly-rounded");
  if (rounding != NULL && (abilities & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) == 0) *rounding = 0;
  if (!failed_at(clBuildProgram(made, 1, &device, options, NULL, NULL), name)) return made;
  clReleaseProgram(made);
  return NULL;
}
