#pragma once

#include <cstddef>

#include "base/file.h"
#include "store/store.h"

// What the providers share. Each has one source file, since the SDKs' headers are slow to compile.
namespace etcdop::store {

std::unique_ptr<Store> open_folder(const Config& config);
std::unique_ptr<Store> open_s3(const Config& config, const Credentials& credentials);  // OSS too
Result<std::unique_ptr<Store>> open_azure(const Config& config, const Credentials& credentials);
Result<std::unique_ptr<Store>> open_gcs(const Config& config, const Credentials& credentials);

// S3 takes 10,000 parts, so an object may have 78 GiB.
inline constexpr std::size_t kPartSize = std::size_t{8} << 20;
inline constexpr int kStallSeconds = 30;
inline constexpr int kRetries = 2;

// Returns what the store knows the part by. They are numbered from 1.
using PartSender = std::function<Result<std::string>(int number, std::string& part)>;
struct Parts {
  std::vector<std::string> receipts;  // in order
  std::string last;                   // not sent, and empty only if the stream was
};
// Sends whole parts on other threads while the next is filled: the first alone, and then two at a time.
Result<Parts> send_parts(const Source& source, const PartSender& send);

// The error for an HTTP status, 0 meaning no answer. `detail` is the provider's own account.
Error http_error(int status, std::string_view detail);
Error no_such_bucket(const Config& config);
Error anothers_bucket(const Config& config);
Error no_such_object(const Config& config, std::string_view key);

// With https:// before it unless it has a scheme, and with no slash after it.
std::string endpoint_url(std::string endpoint);

// The certificates to trust, as the file that the SDKs insist on. It lives in memory: the root may be read-only.
class TrustFile {
 public:
  explicit TrustFile(const std::string& ca);
  // Empty if libcurl's default must do.
  [[nodiscard]] const std::string& path() const { return path_; }

 private:
  FileDescriptor file_;
  std::string path_;
};

}  // namespace etcdop::store
