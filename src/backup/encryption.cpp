#include <openssl/evp.h>
#include <openssl/kdf.h>

#include <array>
#include <memory>
#include <optional>

#include "backup/streams.h"
#include "pki/encoding.h"

namespace etcdop::backup {
namespace {

// The header is the magic, the version, a salt and a key check. Chunks follow, each with its tag.
constexpr std::string_view kMagic = "etcdseal";
constexpr char kVersion = 1;
constexpr std::size_t kSaltSize = 32;
constexpr std::size_t kCheckSize = 16;
constexpr std::size_t kHeaderSize = kMagic.size() + 1 + kSaltSize + kCheckSize;
constexpr std::size_t kChunkSize = std::size_t{64} << 10;
constexpr std::size_t kTagSize = 16;
constexpr std::size_t kKeySize = 32;

const unsigned char* bytes_of(std::string_view text) { return reinterpret_cast<const unsigned char*>(text.begin()); }
unsigned char* bytes_of(std::string& text) { return reinterpret_cast<unsigned char*>(text.data()); }
int size_of(std::string_view text) { return static_cast<int>(text.size()); }

// HKDF-SHA-256. The salt gives each object a key of its own, so that a counter can serve as the nonce.
std::string derive(std::string_view key, std::string_view salt) {
  constexpr std::string_view kPurpose = "etcd-operator backup 1";
  const std::unique_ptr<EVP_PKEY_CTX, decltype(&EVP_PKEY_CTX_free)> context(EVP_PKEY_CTX_new_id(EVP_PKEY_HKDF, nullptr),
                                                                            EVP_PKEY_CTX_free);
  std::string derived(kKeySize + kCheckSize, '\0');
  std::size_t size = derived.size();
  invariant(EVP_PKEY_derive_init(context.get()) == 1 && EVP_PKEY_CTX_set_hkdf_md(context.get(), EVP_sha256()) == 1 &&
                EVP_PKEY_CTX_set1_hkdf_salt(context.get(), bytes_of(salt), size_of(salt)) == 1 &&
                EVP_PKEY_CTX_set1_hkdf_key(context.get(), bytes_of(key), size_of(key)) == 1 &&
                EVP_PKEY_CTX_add1_hkdf_info(context.get(), bytes_of(kPurpose), size_of(kPurpose)) == 1 &&
                EVP_PKEY_derive(context.get(), bytes_of(derived), &size) == 1,
            "HKDF is available");
  return derived;
}

// AES-256-GCM in the STREAM construction: the nonce holds a chunk's number and whether it is the last, so chunks
// cannot be moved, dropped or cut off unnoticed.
class ChunkCipher {
 public:
  explicit ChunkCipher(std::string_view derived) : key_(derived.substr(0, kKeySize)) {}

  std::string_view seal(std::string_view plain, bool last) {
    start(last, true, plain);
    output_.resize(plain.size() + kTagSize);
    invariant(
        finish() && EVP_CIPHER_CTX_ctrl(context_.get(), EVP_CTRL_GCM_GET_TAG, kTagSize, &output_[plain.size()]) == 1,
        "AES-GCM encrypts");
    return output_;
  }

  Result<std::string_view> open(std::string_view sealed, bool last) {
    const std::string position = "chunk " + std::to_string(number_) + " fails authentication";
    if (sealed.size() >= kTagSize) {
      std::string tag(sealed.substr(sealed.size() - kTagSize));
      start(last, false, sealed.substr(0, sealed.size() - kTagSize));
      if (EVP_CIPHER_CTX_ctrl(context_.get(), EVP_CTRL_GCM_SET_TAG, kTagSize, tag.data()) == 1 && finish())
        return output_;
    }
    return fail(Code::Corrupt,
                (last ? "the object is truncated or altered: " : "the object has been altered: ") + position);
  }

 private:
  void start(bool last, bool encrypt, std::string_view input) {
    std::array<unsigned char, 12> nonce{};
    for (int index = 0; index < 8; ++index) nonce[10 - index] = static_cast<unsigned char>(number_ >> (8 * index));
    nonce[11] = last ? 1 : 0;
    ++number_;
    output_.resize(input.size());
    int size = 0;
    invariant(EVP_CipherInit_ex(context_.get(), EVP_aes_256_gcm(), nullptr, bytes_of(key_), nonce.data(),
                                encrypt ? 1 : 0) == 1 &&
                  EVP_CipherUpdate(context_.get(), bytes_of(output_), &size, bytes_of(input), size_of(input)) == 1,
              "AES-GCM is available");
  }

  bool finish() {
    int size = 0;
    return EVP_CipherFinal_ex(context_.get(), bytes_of(output_), &size) == 1;  // GCM writes nothing here
  }

  std::string key_;
  std::uint64_t number_ = 0;
  std::string output_;
  std::unique_ptr<EVP_CIPHER_CTX, decltype(&EVP_CIPHER_CTX_free)> context_{EVP_CIPHER_CTX_new(), EVP_CIPHER_CTX_free};
};

// Hands over each whole chunk that is known not to be the last.
Result<> drain(std::string& pending, std::size_t chunk_size, const Sink& take) {
  std::string_view rest = pending;
  for (; rest.size() > chunk_size; rest.remove_prefix(chunk_size)) RETURN_IF_ERROR(take(rest.substr(0, chunk_size)));
  pending.erase(0, pending.size() - rest.size());
  return {};
}

Result<ChunkCipher> read_header(std::string_view header, const Keys& keys) {
  if (!header.starts_with(kMagic))
    return fail(Code::Invalid, "the object is not encrypted, though a key was given; leave the key out to accept it");
  if (header.size() < kHeaderSize) return fail(Code::Corrupt, "the object is truncated within its header");
  if (header[kMagic.size()] != kVersion)
    return fail(Code::Unsupported, "the object is encrypted in a format that needs a newer etcd-operator");
  for (const std::string& key : keys) {
    const std::string derived = derive(key, header.substr(kMagic.size() + 1, kSaltSize));
    if (header.substr(kHeaderSize - kCheckSize, kCheckSize) == derived.substr(kKeySize)) return ChunkCipher(derived);
  }
  return fail(Code::Invalid, "wrong encryption key: the object was encrypted with another");
}

Source refusing_encrypted(Source object) {
  return [object = std::move(object)](const Sink& sink) {
    std::string head;
    return object([&](std::string_view bytes) -> Result<> {
      head.append(bytes.substr(0, kMagic.size() - head.size()));
      if (head == kMagic) return fail(Code::Invalid, "the object is encrypted, and needs its key (encryptionSecret)");
      return sink(bytes);
    });
  };
}

}  // namespace

Result<Keys> read_keys(const store::Secret& secret) {
  if (!secret.contains("key")) return fail(Code::Invalid, "has no key `key`");
  Keys keys;
  for (const auto& [name, value] : secret) {  // `key` sorts first
    if (!name.starts_with("key")) continue;
    if (value.size() < kKeySize)
      return fail(Code::Invalid, "`" + name + "` must be at least 32 random bytes, as from `openssl rand -base64 32`");
    // A key made from a file ends with a newline, and the same key typed in again does not.
    keys.push_back(value.substr(0, value.find_last_not_of("\r\n") + 1));
    if (keys.back().empty()) return fail(Code::Invalid, "`" + name + "` is blank");
  }
  return keys;
}

Source encrypted(Source plain, std::string key) {
  return [plain = std::move(plain), key = std::move(key)](const Sink& sink) -> Result<> {
    const std::string salt = pki::random_bytes(kSaltSize);
    const std::string derived = derive(key, salt);
    RETURN_IF_ERROR(sink(std::string(kMagic) + kVersion + salt + derived.substr(kKeySize)));
    ChunkCipher cipher(derived);
    std::string pending;
    RETURN_IF_ERROR(plain([&](std::string_view bytes) {
      return drain(pending.append(bytes), kChunkSize,
                   [&](std::string_view chunk) { return sink(cipher.seal(chunk, false)); });
    }));
    return sink(cipher.seal(pending, true));
  };
}

Source decrypted(Source sealed, Keys keys) {
  return [sealed = std::move(sealed), keys = std::move(keys)](const Sink& sink) -> Result<> {
    std::optional<ChunkCipher> cipher;
    std::string pending;
    RETURN_IF_ERROR(sealed([&](std::string_view bytes) -> Result<> {
      pending.append(bytes);
      if (!cipher) {
        if (pending.size() < kHeaderSize) return {};
        cipher = TRY(read_header(pending, keys));
        pending.erase(0, kHeaderSize);
      }
      return drain(pending, kChunkSize + kTagSize,
                   [&](std::string_view chunk) { return cipher->open(chunk, false).and_then(sink); });
    }));
    if (!cipher) return fail(read_header(pending, keys).error());
    return cipher->open(pending, true).and_then(sink);
  };
}

Source decoded(Source object, const Keys& keys) {
  return decompressed(keys.empty() ? refusing_encrypted(std::move(object)) : decrypted(std::move(object), keys));
}

}  // namespace etcdop::backup
