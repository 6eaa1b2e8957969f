long checksum(const int *data, int count) {
  long new = 0;  // a name that only C allows
  for (int i = 0; i < count; i++) new += (i + 1) * data[i];
  return new;
}
