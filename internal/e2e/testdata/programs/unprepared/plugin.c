long plugged(long n) {
  volatile long sum = 0;
  for (long i = 0; i < n; i++)
    if (i % 3 == 0) sum += i;
  return sum;
}
