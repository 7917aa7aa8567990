#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

#include "base/result.h"

struct evp_md_ctx_st;

namespace etcdop::pki {

std::string base64_encode(std::string_view bytes);
// White space is ignored.
Result<std::string> base64_decode(std::string_view text);

// Lower case.
std::string hex_encode(std::string_view bytes);
std::string sha256_hex(std::string_view bytes);

class Sha256 {
 public:
  Sha256();
  void add(std::string_view bytes);
  // The 32 bytes of the hash.
  [[nodiscard]] std::string so_far() const;

 private:
  std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> context_;
};

// Fit for keys.
std::string random_bytes(std::size_t count);

}  // namespace etcdop::pki
