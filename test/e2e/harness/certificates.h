#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "e2e/harness/cluster.h"

namespace etcdop::e2e {

// A temporary folder, deleted with this object.
class Folder {
 public:
  Folder();
  Folder(const Folder&) = delete;
  Folder& operator=(const Folder&) = delete;
  ~Folder();

  [[nodiscard]] std::string operator/(const std::string& name) const { return path_ / name; }
  // Returns the file's path.
  std::string write(const std::string& name, const std::string& content) const;

 private:
  std::filesystem::path path_;
};

struct Leaf {
  std::string certificate;
  std::string key;
};

// A user's own CA, made with openssl and RSA keys, so that it owes nothing to the operator's code.
class Authority {
 public:
  Authority();

  [[nodiscard]] std::string certificate() const;
  // For servers and clients alike.
  [[nodiscard]] Leaf issue(const Names& hosts, int days = 365) const;

 private:
  Folder folder_;
};

// Creates or replaces it.
void put_secret(const Namespace& ns, const std::string& name, const std::map<std::string, std::string>& data);

// The certificate that a member presents on this port, as a SHA-256 fingerprint.
std::string certificate_served(const Object& pod, int port);
// The same of each certificate in `pem`.
Names fingerprints(const std::string& pem);

}  // namespace etcdop::e2e
