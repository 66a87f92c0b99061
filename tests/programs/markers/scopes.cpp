#include <mpinvtx.hpp>
#include <stdexcept>
#include <string>
#include <string_view>

static void fail() {
  MPINVTX_RANGE(std::string("thrown") + " through");
  throw std::runtime_error("");
}

int main() {
  const mpinvtx::Name hot("hot");
  try {
    MPINVTX_RANGE(std::string_view("viewed and more", 6), 1, 0x00ff00);
    fail();
  } catch (const std::exception &) {
    const mpinvtx::Range range(hot, 2);
  }
  MPINVTX_RANGE("last");
}
