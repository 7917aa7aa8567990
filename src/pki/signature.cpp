#include "pki/signature.h"

#include <openssl/err.h>
#include <openssl/evp.h>

#include <memory>

#include "pki/encoding.h"

namespace etcdop::pki {
namespace {

constexpr std::size_t kEdKeySize = 32;
constexpr std::size_t kEdSignatureSize = 64;

using EdKey = std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)>;
using EdContext = std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)>;

const unsigned char* octets(std::string_view bytes) { return reinterpret_cast<const unsigned char*>(bytes.data()); }
unsigned char* writable_octets(std::string& bytes) { return reinterpret_cast<unsigned char*>(bytes.data()); }

EdKey private_key_of(std::string_view bytes) {
  return {EVP_PKEY_new_raw_private_key(EVP_PKEY_ED25519, nullptr, octets(bytes), bytes.size()), EVP_PKEY_free};
}

}  // namespace

Signer::Signer() : private_key_(random_bytes(kEdKeySize)) {
  std::string key(kEdKeySize, '\0');
  std::size_t size = key.size();
  invariant(EVP_PKEY_get_raw_public_key(private_key_of(private_key_).get(), writable_octets(key), &size) == 1,
            "OpenSSL has Ed25519");
  public_key_ = base64_encode(key);
}

std::string Signer::sign(std::string_view text) const {
  const EdKey key = private_key_of(private_key_);
  const EdContext context(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  std::string signature(kEdSignatureSize, '\0');
  std::size_t size = signature.size();
  invariant(EVP_DigestSignInit(context.get(), nullptr, nullptr, nullptr, key.get()) == 1 &&
                EVP_DigestSign(context.get(), writable_octets(signature), &size, octets(text), text.size()) == 1,
            "OpenSSL can sign");
  return base64_encode(signature).append("\n").append(text);
}

Result<std::string> verify_signed(std::string_view signed_text, std::string_view public_key) {
  const std::size_t end = signed_text.find('\n');
  const std::string signature = base64_decode(signed_text.substr(0, end)).value_or("");
  const std::string_view text = end == std::string_view::npos ? "" : signed_text.substr(end + 1);
  const std::string raw_key = base64_decode(public_key).value_or("");
  const EdKey key(EVP_PKEY_new_raw_public_key(EVP_PKEY_ED25519, nullptr, octets(raw_key), raw_key.size()),
                  EVP_PKEY_free);
  const EdContext context(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  if (key && EVP_DigestVerifyInit(context.get(), nullptr, nullptr, nullptr, key.get()) == 1 &&
      EVP_DigestVerify(context.get(), octets(signature), signature.size(), octets(text), text.size()) == 1)
    return std::string(text);
  ERR_clear_error();
  return fail(Code::Unauthenticated, "the signature is not that of the expected key");
}

}  // namespace etcdop::pki
