// Inlining, templates, namespaces and a lambda, in both hot and cold code.
#include <algorithm>
#include <cstdio>
#include <vector>

namespace shapes {

struct Square {
	int side;
	int area() const { return side * side; }
};

__attribute__((noinline)) int total(std::vector<Square> &all)
{
	std::sort(all.begin(), all.end(), [](Square a, Square b) { return a.area() < b.area(); });
	int sum = 0;
	for (auto s : all)
		sum += s.area();
	return sum;
}

} // namespace shapes

int main(int argc, char **)
{
	std::vector<shapes::Square> all(argc, {argc});
	printf("%d\n", shapes::total(all));
}
