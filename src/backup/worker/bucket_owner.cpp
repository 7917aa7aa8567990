#include "backup/worker/bucket_owner.h"

#include <format>

#include "api/format.h"
#include "backup/streams.h"
#include "base/json.h"

namespace etcdop::backup {
namespace {

constexpr char kOwnerKey[] = "_owner.json";  // no EtcdBackup can have this name

bool stores_something(const protocol::Task& task) {
  return std::holds_alternative<protocol::Backup>(task.job) || std::holds_alternative<protocol::Follow>(task.job) ||
         std::holds_alternative<protocol::Rescue>(task.job);
}

}  // namespace

Result<> check_bucket_owner(store::Store& store, const protocol::Task& task) {
  const protocol::Tenant& tenant = task.location.tenant;
  const std::string& bucket = task.location.store.bucket;
  if (tenant.uid.empty()) return {};
  std::string text;
  const Result<> read = store.get(kOwnerKey, [&](std::string_view bytes) -> Result<> {
    return text.append(bytes).size() < 4096 ? Result<>()
                                            : fail(Code::Corrupt, std::string(kOwnerKey) + " is too large");
  });
  if (read) {
    if (tenant.was_given_bucket || string_at(TRY(api::decode_format(text, kOwnerKey)), {"namespaceUID"}) == tenant.uid)
      return {};
    return fail(
        Code::Invalid,
        std::format("the bucket {} holds the backups of another namespace, or of an earlier one of this name. To hand "
                    "them over, or to give this one another bucket, an administrator sets the annotation {} on it",
                    bucket, api::kBackupIdAnnotation));
  }
  if (read.error().code != Code::NotFound) return read;
  // A bucket that does not exist holds nothing to protect.
  if (!stores_something(task) && failed_with(store.list(kOwnerKey), Code::NotFound)) return {};
  // Names are global in S3 and GCS, so a stranger may have taken this one. Creating it is the one test that all stores
  // have.
  const Result<> created = store.create_bucket();
  if (failed_with(created, Code::AlreadyExists) && !tenant.was_given_bucket) return created;
  const std::string mark = api::encode_format({{"namespace", tenant.name}, {"namespaceUID", tenant.uid}});
  const Result<> marked = store.put(kOwnerKey, {}, stream_of(mark));
  return failed_with(marked, Code::NotFound) && !created ? created : marked;
}

}  // namespace etcdop::backup
