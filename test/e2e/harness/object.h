#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/json_fwd.h"

namespace etcdop::e2e {

using Names = std::vector<std::string>;

// A Kubernetes object, or a part of one, read by paths such as "spec.containers.0.image".
class Object {
 public:
  Object();  // one that does not exist
  explicit Object(Json json);
  static Object parse(const std::string& json);

  explicit operator bool() const;
  // Text as it is, any other value as JSON, and "" where there is nothing.
  std::string operator[](const std::string& path) const;
  [[nodiscard]] std::vector<Object> items(const std::string& path) const;
  // The items of a list of texts, sorted.
  [[nodiscard]] Names texts(const std::string& path) const;

  [[nodiscard]] std::string name() const { return (*this)["metadata.name"]; }
  [[nodiscard]] std::string uid() const { return (*this)["metadata.uid"]; }
  [[nodiscard]] std::string label(const std::string& key) const;
  [[nodiscard]] std::string annotation(const std::string& key) const;
  [[nodiscard]] Object condition(const std::string& type) const;
  [[nodiscard]] bool terminating() const { return !(*this)["metadata.deletionTimestamp"].empty(); }
  [[nodiscard]] bool ready() const { return condition("Ready")["status"] == "True" && !terminating(); }
  // A Secret's value, decoded.
  [[nodiscard]] std::string secret(const std::string& key) const;

  [[nodiscard]] const Json& json() const { return *json_; }

 private:
  std::shared_ptr<const Json> json_;
};

// The value at `path` in each object, sorted.
Names each(const std::vector<Object>& objects, const std::string& path);
Names names_of(const std::vector<Object>& objects);
Names uids_of(const std::vector<Object>& objects);

}  // namespace etcdop::e2e
