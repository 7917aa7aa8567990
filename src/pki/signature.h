#pragma once

#include <string>
#include <string_view>

#include "base/result.h"

// Ed25519.
namespace etcdop::pki {

// A new key, which exists only in memory.
class Signer {
 public:
  Signer();

  // In base64.
  [[nodiscard]] const std::string& public_key() const { return public_key_; }
  // A line with the signature, and then the text.
  [[nodiscard]] std::string sign(std::string_view text) const;

 private:
  std::string private_key_;
  std::string public_key_;
};

// The text, if that key has signed it.
Result<std::string> verify_signed(std::string_view signed_text, std::string_view public_key);

}  // namespace etcdop::pki
