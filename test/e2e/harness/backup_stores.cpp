#include "e2e/harness/backup_stores.h"

#include <fcntl.h>
#include <net/if.h>
#include <netinet/in.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/text.h"
#include "e2e/harness/wait.h"
#include "pki/certificate.h"
#include "pki/encoding.h"

namespace etcdop::e2e {
namespace {

constexpr char kUser[] = "testaccount";

std::string key_of(bool right) {
  return pki::base64_encode(right ? "the right key for a test" : "the wrong key for a test");
}

}  // namespace

void isolate_network() {
  const std::string uid = std::to_string(getuid());
  const std::string gid = std::to_string(getgid());
  if (unshare(CLONE_NEWNET) != 0) {
    require(unshare(CLONE_NEWUSER | CLONE_NEWNET) == 0, "these tests need root or user namespaces");
    for (const auto& [file, text] : {std::pair<std::string, std::string>("setgroups", "deny"),
                                     {"uid_map", "0 " + uid + " 1"},
                                     {"gid_map", "0 " + gid + " 1"}}) {
      must(FileDescriptor(open(("/proc/self/" + file).c_str(), O_WRONLY)).write_all(text));
    }
  }
  ifreq loopback{};
  std::string_view("lo").copy(loopback.ifr_name, IFNAMSIZ);
  loopback.ifr_flags = IFF_UP;
  require(ioctl(FileDescriptor(socket(AF_INET, SOCK_DGRAM, 0)).get(), SIOCSIFFLAGS, &loopback) == 0,
          "loopback is down");
  for (const char* proxy : {"http_proxy", "https_proxy", "all_proxy", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"})
    unsetenv(proxy);
  setenv("AWS_EC2_METADATA_DISABLED", "true", 1);
}

TemporaryFolder::TemporaryFolder() {
  std::string pattern = std::filesystem::temp_directory_path() / "etcd-backup-test-XXXXXX";
  require(mkdtemp(pattern.data()) != nullptr, "cannot make a temporary folder");
  path_ = pattern;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

StoreServer::StoreServer(Kind kind, Transport transport, std::string address)
    : kind_(kind), address_(std::move(address)), reservation_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
  // The server can still bind the port, and the kernel hands it to no one else.
  const int yes = 1;
  setsockopt(reservation_.get(), SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
  sockaddr_in any{.sin_family = AF_INET};
  socklen_t size = sizeof any;
  auto* generic = reinterpret_cast<sockaddr*>(&any);
  require(bind(reservation_.get(), generic, size) == 0 && getsockname(reservation_.get(), generic, &size) == 0,
          "no free port");
  port_ = ntohs(any.sin_port);
  std::filesystem::create_directory(folder_ / "certs");
  if (transport == Transport::Tls) {
    const Time now = wall_time();
    const pki::KeyPair ca = must(pki::make_ca("store CA", now - 1h, now + 24h));
    const pki::KeyPair leaf = must(pki::issue(ca, {.common_name = "store",
                                                   .ip_addresses = {address_},
                                                   .for_servers = true,
                                                   .not_before = now - 1h,
                                                   .not_after = now + 24h}));
    ca_ = ca.certificate;
    must(replace_file(folder_ / "certs/public.crt", leaf.certificate));
    must(replace_file(folder_ / "certs/private.key", leaf.key));
  }
  start();
}

void StoreServer::start() {
  const std::string account = std::string(kUser) + ":" + key_of(true);
  const std::string minio =
      "MINIO_UPDATE=off MINIO_PROMETHEUS_AUTH_TYPE=public MINIO_BROWSER=off MINIO_SITE_REGION=test-north-1 "
      "MINIO_KMS_SECRET_KEY=test-key:MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3ODlhYmNkZWY= MINIO_ROOT_USER=" +
      std::string(kUser) + " MINIO_ROOT_PASSWORD=" + key_of(true) +
      " exec minio server data --certs-dir certs --address " + shell_word(host_and_port(address_, port_));
  const std::string azurite = "AZURITE_ACCOUNTS=" + account +
                              " exec azurite-blob --silent --disableTelemetry --skipApiVersionCheck" +
                              " --inMemoryPersistence --blobHost " + address_ + " --blobPort " + std::to_string(port_) +
                              (ca_.empty() ? "" : " --cert certs/public.crt --key certs/private.key");
  process_.emplace("cd " + shell_word(folder_.path()) + " && " + (kind_ == Kind::Minio ? minio : azurite));
  eventually("the object store serves", [&] {
    const std::string output = process_->out() + process_->errors();
    require(output.contains("API: ") || output.contains("successfully listens"), output);
    return true;
  });
}

std::string StoreServer::curl(const std::string& path) const {
  return "curl --silent --show-error --fail --insecure --aws-sigv4 aws:amz:test-north-1:s3 --user " +
         shell_word(std::string(kUser) + ":" + key_of(true)) + " --header 'x-amz-content-sha256: UNSIGNED-PAYLOAD' " +
         shell_word(config("").endpoint + "/" + path) + " ";
}

std::vector<std::string> StoreServer::objects(const std::string& prefix) const {
  const std::string bucket = prefix.substr(0, prefix.find('/'));
  const std::string start = join(split(prefix.substr(bucket.size() + 1), '/'), "%2F");
  std::vector<std::string> found;
  const std::string listing = run(curl(bucket + "?list-type=2&prefix=" + start));
  for (const std::string& element : split(listing, '<'))
    if (element.starts_with("Key>")) found.push_back(join({bucket, element.substr(4)}, "/"));
  return found;
}

void StoreServer::remove(const std::string& object) const {
  run(curl(join(split(object, ':'), "%3A")) + "--request DELETE");
}

bool StoreServer::holds_a_part() const {
  namespace fs = std::filesystem;
  std::error_code error;
  for (fs::recursive_directory_iterator entry(folder_ / "data/.minio.sys/multipart", error), end;
       !error && entry != end; entry.increment(error)) {
    if (entry->path().filename() == "part.1") return true;
  }
  return false;
}

store::Config StoreServer::config(const std::string& bucket, bool right_key) const {
  store::Config config{
      .bucket = bucket, .endpoint = (ca_.empty() ? "http://" : "https://") + host_and_port(address_, port_), .ca = ca_};
  if (kind_ == Kind::Minio) {
    config.secret["credentials"] = "[default]\naws_access_key_id = " + std::string(kUser) +
                                   "\naws_secret_access_key = " + key_of(right_key) + "\n";
  } else {
    config.provider = store::Provider::Azure;
    config.endpoint += "/" + std::string(kUser);
    config.secret = {{"storage-account", kUser}, {"storage-key", key_of(right_key)}};
  }
  return config;
}

store::Secret StoreServer::read_only_secret() const {
  const std::string policy = R"({"Version": "2012-10-17", "Statement": [{"Effect": "Allow",
      "Action": ["s3:ListBucket", "s3:GetObject"], "Resource": "arn:aws:s3:::*"}]})";
  const std::string answer =
      run("curl --silent --show-error --fail-with-body --insecure --aws-sigv4 aws:amz:test-north-1:sts --user " +
          shell_word(std::string(kUser) + ":" + key_of(true)) + " --data 'Action=AssumeRole&Version=2011-06-15'" +
          " --data-urlencode Policy=" + shell_word(policy) + " " + shell_word(config("").endpoint + "/"));
  const auto field = [&](const std::string& name) {
    const std::size_t start = answer.find("<" + name + ">") + name.size() + 2;
    return answer.substr(start, answer.find('<', start) - start) + "\n";
  };
  return {{"credentials", "[default]\naws_access_key_id = " + field("AccessKeyId") + "aws_secret_access_key = " +
                              field("SecretAccessKey") + "aws_session_token = " + field("SessionToken")}};
}

std::string secret_manifest(const std::string& name, const store::Secret& secret) {
  std::vector<std::string> entries;
  for (const auto& [key, value] : secret) entries.push_back("\"" + key + "\": \"" + pki::base64_encode(value) + "\"");
  return R"({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": ")" + name + R"("}, "data": {)" +
         join(entries, ", ") + "}}";
}

}  // namespace etcdop::e2e
