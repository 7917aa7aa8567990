#include "launcher/volume.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "api/format.h"
#include "api/version.h"
#include "base/json.h"
#include "datadir/database.h"
#include "launcher/wal.h"

namespace etcdop::launcher {
namespace {

namespace fs = std::filesystem;

// An error is never taken for an empty folder: that would have a member with data replaced.
Result<bool> holds_file(const fs::path& folder, std::string_view suffix) {
  std::error_code error;
  for (fs::recursive_directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error))
    if (!entry->is_directory(error) && entry->path().native().ends_with(suffix)) return true;
  if (!error || error == std::errc::no_such_file_or_directory) return false;
  return fail(Code::Internal,
              "user " + std::to_string(getuid()) + " cannot read " + folder.native() + ": " + error.message());
}

}  // namespace

Volume::Volume(fs::path data, std::string token, std::string member)
    : data_(std::move(data)),
      identity_file_(data_.parent_path() / "member.json"),
      first_start_file_(data_.parent_path() / "first-start.json"),
      token_(std::move(token)),
      member_(std::move(member)) {}

Result<> Volume::lock() {
  if (lock_) return {};
  FileDescriptor file(open((data_.parent_path() / "launcher.lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666));
  if (!file) {
    return fail(system_error("user " + std::to_string(getuid()) +
                             " cannot write to the volume (see spec.pod.securityContext.fsGroup)"));
  }
  if (flock(file.get(), LOCK_EX | LOCK_NB) != 0) return fail(system_error("another pod is still using the volume"));
  lock_ = std::move(file);
  return {};
}

Result<Volume::Content> Volume::inspect() const {
  if (!TRY(holds_file(data_, ""))) return Content::Nothing;
  const auto text = read_file(identity_file_);
  if (!text && text.error().code != Code::NotFound) return fail(text.error());
  const auto identity = api::decode_format(text.value_or(""), identity_file_.native());
  if (failed_with(identity, Code::Unsupported)) return fail(identity.error());
  if (!identity || string_at(*identity, {"token"}) != token_ || string_at(*identity, {"member"}) != member_)
    return Content::Foreign;
  return holds_file(data_ / "member" / "wal", ".wal").transform([](bool has_log) {
    return has_log ? Content::Own : Content::Nothing;
  });
}

bool Volume::has_log() const { return holds_file(data_ / "member" / "wal", ".wal").value_or(true); }

bool Volume::has_blank_log() const {
  const auto files = wal_files(data_);
  const fs::path newest = files.empty() ? fs::path() : files.back();
  const FileDescriptor file(open(newest.c_str(), O_RDONLY | O_CLOEXEC));
  const auto length = file.read_at(0, sizeof(std::uint64_t));
  return failed_with(length, Code::Corrupt) || length == std::string(sizeof(std::uint64_t), '\0');
}

int Volume::minor() const {
  auto cluster = datadir::Database::open(data_).and_then([](const auto& database) { return database.read("cluster"); });
  return cluster ? api::version_in((*cluster)["clusterVersion"]).minor : 0;
}

Result<> Volume::claim() const {
  std::error_code error;
  fs::remove_all(data_, error);
  if (!error) fs::remove(first_start_file_, error);
  if (error) return fail(Code::Internal, "cannot clear " + data_.native() + ": " + error.message());
  return mark();
}

Result<> Volume::inherit() const {
  return failed_with(read_file(identity_file_), Code::NotFound) ? mark() : Result<>();
}

Result<> Volume::note_first_start(const std::string& nonce) const {
  return replace_file(first_start_file_, api::encode_format({{"nonce", nonce}}));
}

// Emptying it works on a full disk too.
void Volume::note_log() const { std::ignore = truncate(first_start_file_.c_str(), 0); }

void Volume::note_answer() const { unlink(first_start_file_.c_str()); }

bool Volume::is_unused() const { return access(first_start_file_.c_str(), F_OK) == 0; }

std::string Volume::unused_nonce() const {
  return string_at(api::decode_format(read_file(first_start_file_).value_or(""), "").value_or(Json()), {"nonce"});
}

Result<> Volume::mark() const {
  return replace_file(identity_file_, api::encode_format({{"token", token_}, {"member", member_}}));
}

}  // namespace etcdop::launcher
