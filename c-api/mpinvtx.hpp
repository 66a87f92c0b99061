// A range that lasts as long as a scope. Needs C++11; see mpinvtx.h for the rest.
#ifndef MPINVTX_HPP
#define MPINVTX_HPP

#include <cstdint>

#include "mpinvtx.h"

namespace mpinvtx {

// A text that is looked up once, for hot loops.
struct Name {
  explicit Name(const char *text, std::int32_t colour = MPINVTX_NO_COLOUR) noexcept
      : handle(mpinvtx_register(text, colour)) {}

  mpinvtx_name handle;
};

// Pushes when it is made and pops when it goes, also by an exception.
class Range {
 public:
  explicit Range(const char *text, std::int64_t number = MPINVTX_NO_NUMBER,
                 std::int32_t colour = MPINVTX_NO_COLOUR) noexcept {
    mpinvtx_push_ex(text, SIZE_MAX, colour, number);
  }

  // For std::string and std::string_view.
  template <class Text, class = typename Text::traits_type>
  explicit Range(const Text &text, std::int64_t number = MPINVTX_NO_NUMBER,
                 std::int32_t colour = MPINVTX_NO_COLOUR) noexcept {
    mpinvtx_push_ex(text.data(), text.size(), colour, number);
  }

  explicit Range(Name name, std::int64_t number = MPINVTX_NO_NUMBER) noexcept {
    mpinvtx_push_registered(name.handle, number);
  }

  Range(const Range &) = delete;
  Range &operator=(const Range &) = delete;
  ~Range() { mpinvtx_pop(); }
};

}  // namespace mpinvtx

// A Range with no variable to name: MPINVTX_RANGE("solve", step);
#ifdef MPINVTX_DISABLE
#define MPINVTX_RANGE(...) static_cast<void>(sizeof(::mpinvtx::Range(__VA_ARGS__)))
#else
#define MPINVTX_JOIN(left, right) left##right
#define MPINVTX_VARIABLE(number) MPINVTX_JOIN(mpinvtx_range_, number)
#define MPINVTX_RANGE(...) const ::mpinvtx::Range MPINVTX_VARIABLE(__COUNTER__)(__VA_ARGS__)
#endif

#endif
