#include "pki/certificate.h"

#include <arpa/inet.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include <algorithm>
#include <array>
#include <format>
#include <memory>

#include "base/text.h"
#include "pki/encoding.h"

namespace etcdop::pki {
namespace {

template <auto Release>
struct Releaser {
  void operator()(auto* object) const { Release(object); }
};
template <typename T, auto Release>
using Owned = std::unique_ptr<T, Releaser<Release>>;

void free_stack(STACK_OF(X509) * stack) { sk_X509_free(stack); }

using Buffer = Owned<BIO, BIO_free>;
using Key = Owned<EVP_PKEY, EVP_PKEY_free>;
using Parsed = Owned<X509, X509_free>;
using Names = Owned<GENERAL_NAMES, GENERAL_NAMES_free>;

constexpr std::size_t kLongestCommonName = 64;

// OpenSSL's queue of errors belongs to the thread, and a leftover would be blamed on its next TLS connection.
std::unexpected<Error> invalid(std::string message) {
  ERR_clear_error();
  return fail(Code::Invalid, std::move(message));
}

// A buffer of the text as OpenSSL wants it: no byte order mark, indentation, blank lines or carriage returns.
Buffer tidy_pem(std::string_view pem) {
  if (pem.starts_with("\xef\xbb\xbf")) pem.remove_prefix(3);
  std::string text;
  for (const auto& line : split(pem, '\n'))
    if (!trim(line).empty()) text.append(trim(line)).push_back('\n');
  // Files joined without a line end between them.
  for (std::size_t at = 0; (at = text.find("----------", at)) != std::string::npos;) text.insert(at += 5, "\n");
  Buffer buffer(BIO_new(BIO_s_mem()));
  BIO_write(buffer.get(), text.data(), static_cast<int>(text.size()));
  BIO_set_mem_eof_return(buffer.get(), 0);
  return buffer;
}

std::string text_of(const Buffer& buffer) {
  char* bytes = nullptr;
  const long size = BIO_get_mem_data(buffer.get(), &bytes);
  return {bytes, static_cast<std::size_t>(size)};
}

std::string text_of(const ASN1_STRING* string) {
  return {reinterpret_cast<const char*>(ASN1_STRING_get0_data(string)),
          static_cast<std::size_t>(ASN1_STRING_length(string))};
}

// Keeps OpenSSL from asking the terminal.
int no_password(char* /*buffer*/, int /*size*/, int /*writing*/, void* /*data*/) { return -1; }

Result<std::vector<Parsed>> read_certificates(std::string_view pem) {
  ERR_clear_error();
  const Buffer buffer = tidy_pem(pem);
  std::vector<Parsed> certificates;
  while (X509* next = PEM_read_bio_X509(buffer.get(), nullptr, no_password, nullptr)) certificates.emplace_back(next);
  if (ERR_GET_REASON(ERR_peek_last_error()) != PEM_R_NO_START_LINE)
    return invalid(std::format("certificate {} is damaged or cut short", certificates.size() + 1));
  if (certificates.empty()) return invalid("no PEM certificate found (-----BEGIN CERTIFICATE-----)");
  ERR_clear_error();
  return certificates;
}

Result<Key> read_key(std::string_view pem) {
  if (pem.contains("ENCRYPTED PRIVATE KEY") || pem.contains(",ENCRYPTED"))
    return invalid("the private key is encrypted, and etcd cannot read such keys");
  Key key(PEM_read_bio_PrivateKey(tidy_pem(pem).get(), nullptr, no_password, nullptr));
  if (!key) return invalid("no readable PEM private key found");
  ERR_clear_error();
  return key;
}

std::string pem_of(X509* certificate) {
  const Buffer buffer(BIO_new(BIO_s_mem()));
  PEM_write_bio_X509(buffer.get(), certificate);
  return text_of(buffer);
}

Time time_of(const ASN1_TIME* time) {
  std::tm parts{};
  ASN1_TIME_to_tm(time, &parts);
  return Time(std::chrono::seconds(timegm(&parts)));
}

std::time_t seconds_of(Time time) { return std::chrono::floor<std::chrono::seconds>(time).time_since_epoch().count(); }

// The 4 or 16 bytes of an address, or none.
std::string pack_address(const std::string& text) {
  std::array<char, 16> bytes{};
  if (inet_pton(AF_INET, text.c_str(), bytes.data()) == 1) return {bytes.data(), 4};
  if (inet_pton(AF_INET6, text.c_str(), bytes.data()) == 1) return {bytes.data(), 16};
  return "";
}

std::string unpack_address(const std::string& bytes) {
  std::array<char, INET6_ADDRSTRLEN> text{};
  if (bytes.size() != 4 && bytes.size() != 16) return "";
  inet_ntop(bytes.size() == 4 ? AF_INET : AF_INET6, bytes.data(), text.data(), text.size());
  return text.data();
}

std::string common_name_of(X509* certificate) {
  const X509_NAME* subject = X509_get_subject_name(certificate);
  const int index = X509_NAME_get_index_by_NID(subject, NID_commonName, -1);
  if (index < 0) return "";
  const Buffer buffer(BIO_new(BIO_s_mem()));
  ASN1_STRING_print_ex(buffer.get(), X509_NAME_ENTRY_get_data(X509_NAME_get_entry(subject, index)),
                       ASN1_STRFLGS_UTF8_CONVERT);
  return text_of(buffer);
}

Certificate describe(X509* parsed) {
  std::array<unsigned char, EVP_MAX_MD_SIZE> digest{};
  unsigned digest_size = 0;
  X509_digest(parsed, EVP_sha256(), digest.data(), &digest_size);
  const std::uint32_t usages = X509_get_extended_key_usage(parsed);
  Certificate certificate{.common_name = common_name_of(parsed),
                          .for_servers = (usages & (XKU_SSL_SERVER | XKU_ANYEKU)) != 0,
                          .for_clients = (usages & (XKU_SSL_CLIENT | XKU_ANYEKU)) != 0,
                          .is_ca = X509_check_ca(parsed) != 0,
                          .not_before = time_of(X509_get0_notBefore(parsed)),
                          .not_after = time_of(X509_get0_notAfter(parsed)),
                          .fingerprint = hex_encode({reinterpret_cast<const char*>(digest.data()), digest_size}),
                          .pem = pem_of(parsed)};
  const Names names(static_cast<GENERAL_NAMES*>(X509_get_ext_d2i(parsed, NID_subject_alt_name, nullptr, nullptr)));
  for (int index = 0; index < sk_GENERAL_NAME_num(names.get()); ++index) {
    const GENERAL_NAME* name = sk_GENERAL_NAME_value(names.get(), index);
    if (name->type == GEN_DNS) certificate.dns_names.push_back(text_of(name->d.dNSName));
    if (name->type == GEN_IPADD) certificate.ip_addresses.push_back(unpack_address(text_of(name->d.iPAddress)));
  }
  ERR_clear_error();
  return certificate;
}

void add_name(GENERAL_NAMES* names, int type, const std::string& bytes) {
  ASN1_STRING* value = type == GEN_DNS ? ASN1_IA5STRING_new() : ASN1_OCTET_STRING_new();
  ASN1_STRING_set(value, bytes.data(), static_cast<int>(bytes.size()));
  GENERAL_NAME* name = GENERAL_NAME_new();
  GENERAL_NAME_set0_value(name, type, value);
  sk_GENERAL_NAME_push(names, name);
}

Result<> add_alternative_names(X509* certificate, const LeafRequest& request) {
  const Names names(GENERAL_NAMES_new());
  for (const auto& name : request.dns_names) {
    if (name.empty() || !std::ranges::all_of(name, [](char letter) { return letter > ' ' && letter <= '~'; }))
      return invalid(std::format("\"{}\" is not a DNS name", name));
    add_name(names.get(), GEN_DNS, name);
  }
  for (const auto& address : request.ip_addresses) {
    if (!is_ip_address(address)) return invalid(std::format("\"{}\" is not an IP address", address));
    add_name(names.get(), GEN_IPADD, pack_address(address));
  }
  if (sk_GENERAL_NAME_num(names.get()) > 0) X509_add1_ext_i2d(certificate, NID_subject_alt_name, names.get(), 0, 0);
  return {};
}

bool add_extension(X509* certificate, X509* issuer, int kind, const std::string& value) {
  X509V3_CTX context{};
  X509V3_set_ctx(&context, issuer, certificate, nullptr, nullptr, 0);
  const Owned<X509_EXTENSION, X509_EXTENSION_free> extension(
      X509V3_EXT_conf_nid(nullptr, &context, kind, value.c_str()));
  return extension && X509_add_ext(certificate, extension.get(), -1) == 1;
}

bool add_to_subject(X509* certificate, int field, const std::string& value) {
  return X509_NAME_add_entry_by_NID(X509_get_subject_name(certificate), field, MBSTRING_UTF8,
                                    reinterpret_cast<const unsigned char*>(value.c_str()), -1, -1, 0) == 1;
}

bool add_purposes(X509* certificate, X509* issuer, const LeafRequest& request) {
  if (issuer == certificate) {
    return add_extension(certificate, issuer, NID_basic_constraints, "critical,CA:TRUE") &&
           add_extension(certificate, issuer, NID_key_usage, "critical,keyCertSign,cRLSign");
  }
  std::vector<std::string> usages;
  if (request.for_servers) usages.emplace_back("serverAuth");
  if (request.for_clients) usages.emplace_back("clientAuth");
  return add_extension(certificate, issuer, NID_basic_constraints, "critical,CA:FALSE") &&
         add_extension(certificate, issuer, NID_key_usage,
                       request.rsa ? "critical,digitalSignature,keyEncipherment" : "critical,digitalSignature") &&
         add_extension(certificate, issuer, NID_ext_key_usage, join(usages, ",")) &&
         // Tells two CAs of one name apart during a rotation.
         add_extension(certificate, issuer, NID_authority_key_identifier, "keyid");
}

// With no issuer, a CA that signs itself.
Result<KeyPair> make(const LeafRequest& request, X509* issuer, EVP_PKEY* issuer_key) {
  if (request.not_after <= request.not_before) return invalid("a certificate must end after it begins");
  if (request.common_name.size() > kLongestCommonName) {
    return invalid(
        std::format("the common name \"{}\" is longer than {} bytes", request.common_name, kLongestCommonName));
  }
  const Key key(request.rsa ? EVP_PKEY_Q_keygen(nullptr, nullptr, "RSA", std::size_t{2048})
                            : EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"));
  const Parsed owned(X509_new());
  X509* certificate = owned.get();
  if (issuer == nullptr) {
    issuer = certificate;
    issuer_key = key.get();
  }
  RETURN_IF_ERROR(add_alternative_names(certificate, request));
  const Owned<BIGNUM, BN_free> serial(BN_new());
  const Buffer key_pem(BIO_new(BIO_s_mem()));
  const bool made =
      key && X509_set_version(certificate, X509_VERSION_3) == 1 &&
      BN_rand(serial.get(), 127, BN_RAND_TOP_ONE, BN_RAND_BOTTOM_ANY) == 1 &&
      BN_to_ASN1_INTEGER(serial.get(), X509_get_serialNumber(certificate)) != nullptr &&
      ASN1_TIME_set(X509_getm_notBefore(certificate), seconds_of(request.not_before)) != nullptr &&
      ASN1_TIME_set(X509_getm_notAfter(certificate), seconds_of(request.not_after)) != nullptr &&
      // Keeps the subject from being empty, and a leaf's from equalling its CA's.
      add_to_subject(certificate, NID_organizationName, issuer == certificate ? "etcd-operator CA" : "etcd-operator") &&
      (request.common_name.empty() || add_to_subject(certificate, NID_commonName, request.common_name)) &&
      X509_set_issuer_name(certificate, X509_get_subject_name(issuer)) == 1 &&
      X509_set_pubkey(certificate, key.get()) == 1 &&
      add_extension(certificate, issuer, NID_subject_key_identifier, "hash") &&
      add_purposes(certificate, issuer, request) && X509_sign(certificate, issuer_key, EVP_sha256()) > 0 &&
      PEM_write_bio_PrivateKey(key_pem.get(), key.get(), nullptr, nullptr, 0, nullptr, nullptr) == 1;
  if (!made) {
    const char* reason = ERR_reason_error_string(ERR_peek_last_error());
    return invalid(std::format("cannot make the certificate: {}", reason != nullptr ? reason : "OpenSSL failed"));
  }
  return KeyPair{.certificate = pem_of(certificate), .key = text_of(key_pem)};
}

}  // namespace

Result<std::vector<Certificate>> parse_certificates(std::string_view pem) {
  const auto parsed = TRY(read_certificates(pem));
  std::vector<Certificate> certificates;
  certificates.reserve(parsed.size());
  for (const auto& each : parsed) certificates.push_back(describe(each.get()));
  return certificates;
}

Result<KeyPair> make_ca(const std::string& common_name, Time not_before, Time not_after, bool rsa) {
  return make({.common_name = common_name, .not_before = not_before, .not_after = not_after, .rsa = rsa}, nullptr,
              nullptr);
}

Result<KeyPair> issue(const KeyPair& ca, const LeafRequest& request) {
  if (!request.for_servers && !request.for_clients) return invalid("a certificate must be for servers or for clients");
  RETURN_IF_ERROR(during("the CA", check_key(ca)));
  const Parsed issuer = std::move(read_certificates(ca.certificate)->front());
  if (X509_check_ca(issuer.get()) == 0) return invalid("the issuer's certificate is not a CA's");
  return make(request, issuer.get(), read_key(ca.key)->get());
}

Result<> check_key(const KeyPair& pair) {
  const auto certificates = TRY(read_certificates(pair.certificate));
  const auto key = TRY(read_key(pair.key));
  if (X509_check_private_key(certificates.front().get(), key.get()) != 1)
    return invalid("the private key does not match the certificate");
  return {};
}

Result<> verify_chain(std::string_view chain, std::string_view ca_bundle, Time now) {
  const auto presented = TRY(read_certificates(chain));
  const auto trusted = TRY(during("the CA bundle", read_certificates(ca_bundle)));

  const Owned<X509_STORE, X509_STORE_free> store(X509_STORE_new());
  for (const auto& each : trusted) X509_STORE_add_cert(store.get(), each.get());
  const Owned<STACK_OF(X509), free_stack> intermediates(sk_X509_new_null());
  for (const auto& each : presented) sk_X509_push(intermediates.get(), each.get());
  const Owned<X509_STORE_CTX, X509_STORE_CTX_free> context(X509_STORE_CTX_new());
  X509_STORE_CTX_init(context.get(), store.get(), presented.front().get(), intermediates.get());
  X509_STORE_CTX_set_time(context.get(), 0, seconds_of(now));
  // Go trusts whatever is in the bundle, also an intermediate CA without its root.
  X509_STORE_CTX_set_flags(context.get(), X509_V_FLAG_PARTIAL_CHAIN);
  if (X509_verify_cert(context.get()) == 1) {
    ERR_clear_error();
    return {};
  }

  const int problem = X509_STORE_CTX_get_error(context.get());
  X509* culprit = X509_STORE_CTX_get_current_cert(context.get());
  const char* which = X509_STORE_CTX_get_error_depth(context.get()) == 0 ? "the certificate" : "its CA's certificate";
  switch (problem) {
    case X509_V_ERR_CERT_HAS_EXPIRED:
      return invalid(std::format("{} expired at {}", which, format_time(describe(culprit).not_after)));
    case X509_V_ERR_CERT_NOT_YET_VALID:
      return invalid(std::format("{} is not valid until {}", which, format_time(describe(culprit).not_before)));
    default:
      return invalid(
          std::format("the certificate is not signed by the CA ({})", X509_verify_cert_error_string(problem)));
  }
}

bool matches_host(const Certificate& certificate, std::string_view host) {
  if (const std::string address = pack_address(std::string(host)); !address.empty())
    return std::ranges::contains(certificate.ip_addresses, address, pack_address);
  if (host.ends_with('.')) host.remove_suffix(1);
  const std::string name = lower_case(host);
  const std::size_t dot = name.find('.');
  return std::ranges::any_of(certificate.dns_names, [&](const std::string& listed) {
    const std::string pattern = lower_case(listed);
    return pattern == name || (dot != std::string::npos && dot > 0 && pattern == "*" + name.substr(dot));
  });
}

bool is_ip_address(const std::string& text) { return !pack_address(text).empty(); }

}  // namespace etcdop::pki
