// The arithmetic of sizes that are not known until a run. Models can share this file.
#ifndef CLAVE_SIZE_1_HPP
#define CLAVE_SIZE_1_HPP

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <stdexcept>

namespace clave_runtime_1 {
inline namespace revision_2 {

// An integer that may be unknown. So is then everything that is computed from it.
class Size {
 public:
  Size() = default;
  Size(int64_t value) : value_(value) {}

  bool is_known() const { return value_.has_value(); }
  int64_t value() const { return value_.value(); }

  friend Size operator+(Size a, Size b) {
    return combine(a, b, [](auto x, auto y) { return x + y; });
  }
  friend Size operator*(Size a, Size b) {
    return combine(a, b, [](auto x, auto y) { return x * y; });
  }
  friend Size operator-(Size a) { return a * -1; }
  friend Size operator-(Size a, Size b) { return a + -b; }

  // Rounds down. A divisor is never negative, and where it is 0, so is the quotient.
  friend Size operator/(Size a, Size b) {
    if (!a.is_known() || !b.is_known()) return {};
    return b.value() ? a.value() / b.value() - (a.value() % b.value() < 0) : 0;
  }

  friend Size min(Size a, Size b) {
    return combine(a, b, [](auto x, auto y) { return std::min(x, y); });
  }
  friend Size max(Size a, Size b) {
    return combine(a, b, [](auto x, auto y) { return std::max(x, y); });
  }

 private:
  // A trial in floating point shows whether the integers would overflow.
  template <class Operation>
  static Size combine(Size a, Size b, Operation operation) {
    if (!a.is_known() || !b.is_known()) return {};
    if (std::abs(operation(static_cast<double>(a.value()), static_cast<double>(b.value()))) > 0x1p62)
      throw std::overflow_error("a tensor is too large");
    return operation(a.value(), b.value());
  }

  std::optional<int64_t> value_;
};

}  // namespace revision_2
}  // namespace clave_runtime_1

#endif
