#pragma once

#include "api/backup_source.h"
#include "plugin/session.h"
#include "protocol/answer.h"

// What `history`, `diff` and `restore --prefix` share: asking the operator about a backup. The store's credentials and
// the work stay in Kubernetes, and the answer passes through here a line at a time.
namespace etcdop::plugin {

// An RFC 3339 time, or how long ago.
Result<Time> read_time(const Arguments& arguments, const std::string& flag);
// The same, or a revision. It is set in `spec` as "<stem>Revision" or "<stem>Time", if the flag is given.
Result<> set_point(const Arguments& arguments, const std::string& flag, const std::string& stem, Json& spec);
// For a flag that names a key or a prefix. A manifest holds only UTF-8.
Result<std::string> read_key(const Arguments& arguments, const std::string& flag);
bool is_utf8(const std::string& bytes);

// `spec` is an EtcdQuery's. The answer is whole only if this succeeds.
Result<protocol::AnswerSummary> ask_backup(const Session& session, const std::string& cluster, Json spec,
                                           const std::function<Result<>(const protocol::KeyChange&)>& visit);

}  // namespace etcdop::plugin
