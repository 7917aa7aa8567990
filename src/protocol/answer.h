#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "api/backup_status.h"
#include "base/result.h"

// The answer to an EtcdQuery, as `kubectl etcd` gets it: a line of JSON for each key, and then a summary. The plugin
// and the operator may be of different releases, so each ignores fields that it does not know.
namespace etcdop::protocol {

struct KeyChange {
  // The first two are of a history, and the rest of a diff.
  enum class Kind { Put, Delete, Added, Changed, Removed };
  Kind kind = Kind::Put;
  std::string key;
  std::int64_t revision = 0;  // for a diff, the key's mod revision; that is of the earlier state if it was removed
  std::optional<Time> time;
  std::uint64_t lease = 0;
  // Only if they were asked for.
  std::optional<std::string> value;
  std::optional<std::string> earlier_value;
};
// Such as "put".
std::string_view name_of(KeyChange::Kind kind);

struct AnswerSummary {
  // Of a history: the unbroken stretches that were read. Changes between them are not in the backup.
  std::vector<api::Extent> covered;
  std::vector<std::string> warnings;
  // Of a diff.
  std::int64_t from_revision = 0;
  std::int64_t to_revision = 0;
};

std::string encode(const KeyChange& change);
std::string encode(const AnswerSummary& summary);
Result<std::variant<KeyChange, AnswerSummary>> decode_answer_line(std::string_view line);

}  // namespace etcdop::protocol
