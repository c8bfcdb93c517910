#pragma once

#include "opencl_programs.h"

typedef struct {
  size_t bytes;
  size_t contents;  // their offset in weights.bin; 0 for a buffer of the arena
} buffer;

// A kernel argument: a buffer, or else `count` 32-bit words.
typedef struct {
  int buffer, count;
  const cl_int* words;
} argument;

typedef struct {
  enum { LAUNCH, UPLOAD, DOWNLOAD } kind;
  int program, first_argument, argument_count;
  size_t items[2], group;
  int buffer;
  size_t offset, host_offset, bytes;
} command;

typedef struct {
  const program* programs;
  int program_count;
  const buffer* buffers;
  int buffer_count;
  const argument* arguments;
  const command* commands;
  int command_count;
  const char* device_name;
  cl_uint most_cores;  // of a CPU; 0 for any other device
  size_t host_bytes;
} plan;

typedef struct {
  cl_device_id device;
  cl_context context;
  cl_command_queue queue;
  cl_program* programs;
  cl_mem* buffers;
  cl_kernel* kernels;  // by command
  char* host;
  int built, cached;
} session;

// The device that the model was compiled for, or else the first.
static cl_device_id find_device(const plan* p) {
  enum { MOST = 16 };
  cl_platform_id platforms[MOST];
  cl_device_id devices[MOST], first = NULL;
  cl_uint platform_count = 0;
  clGetPlatformIDs(MOST, platforms, &platform_count);
  for (cl_uint i = 0; i < platform_count && i < MOST; ++i) {
    cl_uint count = 0;
    clGetDeviceIDs(platforms[i], CL_DEVICE_TYPE_ALL, MOST, devices, &count);
    for (cl_uint j = 0; j < count && j < MOST; ++j) {
      char text[256];
      if (strcmp(device_text(devices[j], CL_DEVICE_NAME, text), p->device_name) == 0) return devices[j];
      if (first == NULL) first = devices[j];
    }
  }
  if (first != NULL) fprintf(stderr, "OpenCL: '%s' is not here, so the first device stands in\n", p->device_name);
  return first;
}

static int open_device(session* s, const plan* p) {
  cl_device_id whole = find_device(p);
  if (whole == NULL) return failed_at(CL_DEVICE_NOT_FOUND, "looking for a device");
  cl_uint cores = 0;
  cl_device_type type = 0;
  clGetDeviceInfo(whole, CL_DEVICE_MAX_COMPUTE_UNITS, sizeof(cores), &cores, NULL);
  clGetDeviceInfo(whole, CL_DEVICE_TYPE, sizeof(type), &type, NULL);
  const cl_device_partition_property part[] = {CL_DEVICE_PARTITION_BY_COUNTS,
                                               (cl_device_partition_property)p->most_cores,
                                               CL_DEVICE_PARTITION_BY_COUNTS_LIST_END, 0};
  s->device = whole;
  if (type == CL_DEVICE_TYPE_CPU && p->most_cores > 0 && cores > p->most_cores &&
      failed_at(clCreateSubDevices(whole, part, 1, &s->device, NULL), "limiting the cores")) {
    return 1;
  }
  cl_int status;
  s->context = clCreateContext(NULL, 1, &s->device, NULL, NULL, &status);
  if (failed_at(status, "making a context")) return 1;
  s->queue = clCreateCommandQueue(s->context, s->device, 0, &status);
  return failed_at(status, "making a queue");
}

static int make_programs(session* s, const plan* p, const char* folder) {
  program_cache cache = {NULL, 0};
  cache.bytes = read_whole_file(folder, "cl-compiled-program.bin", &cache.size);
  for (int i = 0; i < p->program_count; ++i) {
    if ((s->programs[i] = load_program(s->context, s->device, &cache, &p->programs[i])) != NULL) {
      ++s->cached;
    } else if ((s->programs[i] = build_program(s->context, s->device, folder, &p->programs[i])) != NULL) {
      ++s->built;
    } else {
      break;
    }
  }
  free(cache.bytes);
  return s->cached + s->built < p->program_count;
}

static int make_kernel(session* s, const plan* p, int index) {
  const command* c = &p->commands[index];
  cl_int status;
  cl_kernel kernel = s->kernels[index] = clCreateKernel(s->programs[c->program], p->programs[c->program].name, &status);
  for (int i = 0; i < c->argument_count && status == CL_SUCCESS; ++i) {
    const argument* a = &p->arguments[c->first_argument + i];
    status = a->words != NULL ? clSetKernelArg(kernel, (cl_uint)i, (size_t)a->count * sizeof(cl_int), a->words)
                              : clSetKernelArg(kernel, (cl_uint)i, sizeof(cl_mem), &s->buffers[a->buffer]);
  }
  return failed_at(status, "making a kernel");
}

static int open_session(session* s, const plan* p, const char* folder, char* weights) {
  s->programs = (cl_program*)calloc((size_t)p->program_count + 1, sizeof(cl_program));
  s->buffers = (cl_mem*)calloc((size_t)p->buffer_count + 1, sizeof(cl_mem));
  s->kernels = (cl_kernel*)calloc((size_t)p->command_count + 1, sizeof(cl_kernel));
  s->host = (char*)calloc(p->host_bytes + 1, 1);
  if (!s->programs || !s->buffers || !s->kernels || !s->host) return failed_at(CL_OUT_OF_HOST_MEMORY, "starting");
  if (open_device(s, p) || make_programs(s, p, folder)) return 1;
  for (int i = 0; i < p->buffer_count; ++i) {
    const buffer* b = &p->buffers[i];
    cl_int status;
    s->buffers[i] = clCreateBuffer(s->context, CL_MEM_READ_WRITE | (b->contents > 0 ? CL_MEM_COPY_HOST_PTR : 0),
                                   b->bytes, b->contents > 0 ? weights + b->contents : NULL, &status);
    if (failed_at(status, "making a buffer")) return 1;
  }
  for (int i = 0; i < p->command_count; ++i) {
    if (p->commands[i].kind == LAUNCH && make_kernel(s, p, i)) return 1;
  }
  return 0;
}

static void close_session(session* s, const plan* p) {
  for (int i = 0; s->kernels != NULL && i < p->command_count; ++i) {
    if (s->kernels[i] != NULL) clReleaseKernel(s->kernels[i]);
  }
  for (int i = 0; s->buffers != NULL && i < p->buffer_count && s->buffers[i] != NULL; ++i) {
    clReleaseMemObject(s->buffers[i]);
  }
  for (int i = 0; i < s->cached + s->built; ++i) clReleaseProgram(s->programs[i]);
  if (s->queue != NULL) clReleaseCommandQueue(s->queue);
  if (s->context != NULL) clReleaseContext(s->context);
  if (s->device != NULL) clReleaseDevice(s->device);
  free(s->kernels);
  free(s->buffers);
  free(s->programs);
  free(s->host);
  memset(s, 0, sizeof(*s));
}

static cl_int enqueue(const session* s, const command* c, cl_kernel kernel) {
  const size_t group[2] = {c->group, 1};
  char* host = s->host + c->host_offset;
  switch (c->kind) {
    case UPLOAD:
      return clEnqueueWriteBuffer(s->queue, s->buffers[c->buffer], CL_FALSE, c->offset, c->bytes, host, 0, NULL, NULL);
    case DOWNLOAD:
      return clEnqueueReadBuffer(s->queue, s->buffers[c->buffer], CL_FALSE, c->offset, c->bytes, host, 0, NULL, NULL);
    default: return clEnqueueNDRangeKernel(s->queue, kernel, 2, NULL, c->items, group, 0, NULL, NULL);
  }
}

static int run_commands(const session* s, const plan* p, int first, int end) {
  cl_int status = s->queue != NULL ? CL_SUCCESS : CL_INVALID_COMMAND_QUEUE;
  for (int i = first; i < end && status == CL_SUCCESS; ++i) status = enqueue(s, &p->commands[i], s->kernels[i]);
  const cl_int finished = s->queue != NULL ? clFinish(s->queue) : CL_SUCCESS;
  return failed_at(status != CL_SUCCESS ? status : finished, "running the model");
}
