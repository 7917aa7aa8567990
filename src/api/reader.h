#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/json_fwd.h"
#include "base/time.h"

namespace etcdop::api {

// What is wrong with an object. Each entry starts with the path of a field. A Reader stops adding to a long list.
struct Findings {
  std::vector<std::string> errors;
  std::vector<std::string> ignored;  // unknown keys, and settings that have no effect
};

// Reads one object of a user's manifest. Keys match in any letter case, null counts as absent, a value of the wrong
// type is an error that reads as absent, and keys that nobody asked for are reported when the Reader goes.
class Reader {
 public:
  // `object` and `findings` must outlive the Reader.
  Reader(const Json& object, std::string path, Findings& findings);
  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;
  ~Reader();

  [[nodiscard]] bool present() const;
  [[nodiscard]] std::string path_of(std::string_view key) const;
  void refuse(std::string_view key, const std::string& why);
  void ignore(std::string_view key, const std::string& why);
  // For a key that nobody reads here. Says whether one of our kinds has it elsewhere.
  bool refuse_if_misplaced(std::string_view key);

  const Json& raw(std::string_view key);
  Reader object(std::string_view key);
  // Reads each element with `Reader(element, path, findings())`.
  const Json& list(std::string_view key);
  Findings& findings() { return findings_; }

  std::string string(std::string_view key);
  // For etcd's keys, of which the spaces around them are part.
  std::optional<std::string> exact_string(std::string_view key);
  // The name of a Kubernetes object.
  std::string name(std::string_view key);
  std::optional<bool> boolean(std::string_view key);
  std::optional<std::int64_t> integer(std::string_view key, std::int64_t least, std::int64_t most);
  std::optional<Duration> duration(std::string_view key);
  std::optional<std::int64_t> quantity(std::string_view key);
  // One of `choices`, in any letter case, or empty.
  std::string choice(std::string_view key, const std::vector<std::string>& choices);
  std::vector<std::string> strings(std::string_view key);
  std::map<std::string, std::string> string_map(std::string_view key);

 private:
  void refuse_type(std::string_view key, const Json& value, std::string_view wanted);

  const Json& object_;
  std::string path_;
  Findings& findings_;
  std::multimap<std::string, const Json*> values_;  // by their keys in lower case
  std::set<std::string> asked_;
};

// Of a whole object. A field that stands beside it, for want of indentation, is an error.
const Json& spec_of(const Json& object, Findings& findings);

bool is_dns_name(std::string_view text);

// As compact JSON. A cluster's spec is stored several times over in annotations, of which Kubernetes allows 256 KiB.
inline constexpr std::size_t kLargestSpec = 32UZ * 1024;
inline constexpr int kDeepestSpec = 32;

// Whether the spec may be read at all. If not, `findings` says why.
bool is_within_limits(const Json& spec, Findings& findings);

}  // namespace etcdop::api
