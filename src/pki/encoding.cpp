#include "pki/encoding.h"

#include <openssl/evp.h>
#include <openssl/rand.h>

#include <algorithm>
#include <cctype>
#include <format>

namespace etcdop::pki {
namespace {

const unsigned char* bytes_of(std::string_view text) { return reinterpret_cast<const unsigned char*>(text.data()); }
unsigned char* buffer_of(std::string& text) { return reinterpret_cast<unsigned char*>(text.data()); }

}  // namespace

std::string base64_encode(std::string_view bytes) {
  std::string text((bytes.size() + 2) / 3 * 4 + 1, '\0');
  text.resize(EVP_EncodeBlock(buffer_of(text), bytes_of(bytes), static_cast<int>(bytes.size())));
  return text;
}

Result<std::string> base64_decode(std::string_view text) {
  std::string packed(text);
  std::erase_if(packed, [](unsigned char character) { return std::isspace(character) != 0; });
  if (packed.empty()) return "";
  // OpenSSL takes "=" anywhere, decodes it to a zero byte, and skips dashes at the end.
  const std::size_t padding = packed.size() - std::min(packed.find('='), packed.size());
  const bool well_padded = packed.size() % 4 == 0 && padding <= 2 && (padding == 0 || packed.back() == '=');
  std::string bytes(packed.size() / 4 * 3, '\0');
  if (!well_padded || packed.contains('-') ||
      EVP_DecodeBlock(buffer_of(bytes), bytes_of(packed), static_cast<int>(packed.size())) < 0) {
    return fail(Code::Invalid, "not valid base64");
  }
  bytes.resize(bytes.size() - padding);
  return bytes;
}

std::string hex_encode(std::string_view bytes) {
  std::string text;
  for (const unsigned char byte : bytes) text += std::format("{:02x}", byte);
  return text;
}

std::string sha256_hex(std::string_view bytes) {
  Sha256 hash;
  hash.add(bytes);
  return hex_encode(hash.so_far());
}

Sha256::Sha256() : context_(EVP_MD_CTX_new(), EVP_MD_CTX_free) {
  invariant(EVP_DigestInit_ex(context_.get(), EVP_sha256(), nullptr) == 1, "OpenSSL has SHA-256");
}

void Sha256::add(std::string_view bytes) { EVP_DigestUpdate(context_.get(), bytes.data(), bytes.size()); }

std::string Sha256::so_far() const {
  const Sha256 copy;
  std::string hash(32, '\0');
  EVP_MD_CTX_copy_ex(copy.context_.get(), context_.get());
  EVP_DigestFinal_ex(copy.context_.get(), buffer_of(hash), nullptr);
  return hash;
}

std::string random_bytes(std::size_t count) {
  std::string bytes(count, '\0');
  invariant(RAND_bytes(buffer_of(bytes), static_cast<int>(count)) == 1, "the system has randomness");
  return bytes;
}

}  // namespace etcdop::pki
