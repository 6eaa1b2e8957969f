struct Mixed {
  char tag;
  double value;
  short last;
};
struct Span {
  const unsigned *data;
  unsigned count;
};

__global__ void scalars(double *out, char a, short b, int c, long d, unsigned e, _Float16 f, float g, double h, bool i) {
  double values[] = {(double)a, (double)b, (double)c, (double)d, (double)e, (double)f, (double)g, h, (double)i};
  for (int n = 0; n < 9; n++) out[n] = values[n];
}

__global__ void structure(char first, Mixed mixed, double *out) {
  out[0] = first, out[1] = mixed.tag, out[2] = mixed.value, out[3] = mixed.last;
}

__global__ void address_of(unsigned long *out, const void *pointer) { *out = (unsigned long)pointer; }

__global__ void copy_bytes(char *to, long to_stride, const char *from, long from_stride) {
  to[threadIdx.x * to_stride] = from[threadIdx.x * from_stride];
}

__global__ void gather(unsigned *out, const Span *spans, Span extra) {
  Span span = spans[threadIdx.x];
  out[threadIdx.x] = span.data[span.count - 1] + extra.data[extra.count - 1];
}

__global__ void scale(float *x, float factor, int n) {
  if (threadIdx.x < n) x[threadIdx.x] *= factor;
}

template <typename T> __global__ void twin(T *out) { *out = 1; }
template __global__ void twin(int *);
template __global__ void twin(float *);
