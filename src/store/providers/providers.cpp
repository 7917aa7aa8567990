#include "store/providers/providers.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <deque>
#include <future>

#include "base/system_cas.h"
#include "base/text.h"

namespace etcdop::store {

Result<std::unique_ptr<Store>> open(const Config& config) {
  RETURN_IF_ERROR(check_bucket(config.bucket));
  const auto credentials = TRY(read_credentials(config));
  if (config.provider == Provider::Azure) return open_azure(config, credentials);
  if (config.provider == Provider::Gcs) return open_gcs(config, credentials);
  return config.provider == Provider::Folder ? open_folder(config) : open_s3(config, credentials);
}

Result<Parts> send_parts(const Source& source, const PartSender& send) {
  struct Sending {
    std::string part;
    std::future<Result<std::string>> receipt;  // last, so that it ends before its part goes
  };
  std::deque<Sending> under_way;
  Parts parts;
  std::string& part = parts.last;
  std::string spare;
  const auto await_all_but = [&](std::size_t count) -> Result<> {
    for (; under_way.size() > count; under_way.pop_front()) {
      parts.receipts.push_back(TRY(under_way.front().receipt.get()));
      spare = std::move(under_way.front().part);
    }
    return {};
  };
  RETURN_IF_ERROR(source([&](std::string_view bytes) -> Result<> {
    while (!bytes.empty()) {
      if (part.size() == kPartSize) {
        RETURN_IF_ERROR(await_all_but(parts.receipts.empty() ? 0 : 1));
        Sending& next = under_way.emplace_back(std::exchange(part, std::exchange(spare, {})));
        const auto number = static_cast<int>(parts.receipts.size() + under_way.size());
        next.receipt = std::async(std::launch::async, std::cref(send), number, std::ref(next.part));
        part.clear();
      }
      const std::string_view piece = bytes.substr(0, kPartSize - part.size());
      // Most objects are small segments.
      if (part.size() + piece.size() > kPartSize / 32) part.reserve(kPartSize);
      part.append(piece);
      bytes.remove_prefix(piece.size());
    }
    return {};
  }));
  RETURN_IF_ERROR(await_all_but(0));
  return parts;
}

Error http_error(int status, std::string_view detail) {
  // The answer comes from a server of the user's choice, and ends up in a status.
  const std::string text(trim(detail.substr(0, std::min<std::size_t>(detail.find('\n'), 400))));
  if (status == 401) return {Code::Unauthenticated, "the store refused the credentials: " + text};
  if (status == 403) return {Code::Forbidden, "the store denied access to these credentials: " + text};
  if (status == 412) return {Code::Unavailable, "the object was replaced while it was being read"};
  if (status >= 300 && status < 500 && status != 408 && status != 429)
    return {Code::Invalid, "the store refused the request with status " + std::to_string(status) + ": " + text};
  const std::string lower = lower_case(text);
  if (lower.contains("certificate"))
    return {Code::Unavailable, "the store's certificate is not trusted (caConfigMap names a private CA): " + text};
  return {Code::Unavailable, "the store is unavailable: " + text};
}

Error no_such_bucket(const Config& config) {
  return {Code::NotFound, "the bucket \"" + config.bucket + "\" does not exist"};
}

Error anothers_bucket(const Config& config) {
  return {Code::AlreadyExists, "the bucket \"" + config.bucket + "\" belongs to another account"};
}

Error no_such_object(const Config& config, std::string_view key) {
  return {Code::NotFound, "there is no object \"" + config.bucket + "/" + std::string(key) + "\""};
}

std::string endpoint_url(std::string endpoint) {
  while (endpoint.ends_with('/')) endpoint.pop_back();
  return endpoint.empty() || endpoint.contains("://") ? endpoint : "https://" + endpoint;
}

TrustFile::TrustFile(const std::string& ca) {
  if (!ca.empty()) {
    file_ = FileDescriptor(memfd_create("ca", MFD_CLOEXEC));
    invariant(file_ && file_.write_all(ca), "a file can be made in memory");
    path_ = "/proc/self/fd/" + std::to_string(file_.get());
    return;
  }
  path_ = system_ca_file();
}

}  // namespace etcdop::store
