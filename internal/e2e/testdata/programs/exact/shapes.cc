// Virtual calls, containers, callbacks from the C library, and exceptions that pass destructors.
#include <algorithm>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "pause.h"

namespace {

u64 destroyed;

struct Shape {
  virtual ~Shape() { destroyed++; }
  virtual int area() const = 0;
};

struct Square : Shape {
  int side;
  explicit Square(int side) : side(side) {}
  int area() const override { return side * side; }
};

struct Strip : Shape {
  int length;
  explicit Strip(int length) : length(length) {}
  int area() const override {
    if (length % 5 == 0) throw std::range_error("strip " + std::to_string(length));
    return length;
  }
};

int measure(int n) {
  std::unique_ptr<Shape> shape;
  if (n % 3 == 0) {
    shape = std::make_unique<Square>(n);
  } else {
    shape = std::make_unique<Strip>(n);
  }
  return shape->area();
}

int compare(const void *a, const void *b) { return *static_cast<const int *>(a) % 7 - *static_cast<const int *>(b) % 7; }

}  // namespace

static u64 work(int scale) {
  std::map<std::string, int> errors;
  std::vector<int> areas;
  for (int i = 0; i < 24 * scale; i++) {
    try {
      areas.push_back(measure(i * 37 % 101));
    } catch (const std::exception &error) {
      errors[error.what()]++;
    }
  }
  std::sort(areas.begin(), areas.end());
  qsort(areas.data(), areas.size(), sizeof(int), compare);
  u64 sum = errors.size() + destroyed;
  for (int area : areas) sum = sum * 31 + area;
  return sum;
}
