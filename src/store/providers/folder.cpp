#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>

#include "base/text.h"
#include "pki/encoding.h"
#include "store/providers/providers.h"

namespace etcdop::store {
namespace {

namespace fs = std::filesystem;

// An object is a file. Its labels and its unfinished uploads are hidden files beside it.
class FolderStore : public Store {
 public:
  explicit FolderStore(Config config)
      : config_(std::move(config)), root_(fs::path(config_.endpoint) / config_.bucket) {}

  Result<> create_bucket() override {
    // The folder above must be there: if it is not, the volume is not mounted.
    std::error_code error;
    fs::create_directory(root_, error);
    if (error) return fail(Code::Unavailable, "cannot create " + root_.native() + ": " + error.message());
    return {};
  }

  Result<> put(const std::string& key, const Labels& labels, const Source& source) override {
    const auto path = TRY(path_of(key));
    std::error_code ignored;  // opening the draft reports it
    fs::create_directories(path.parent_path(), ignored);
    remove_abandoned_drafts(path.parent_path());
    const fs::path draft = path.parent_path() / ("." + pki::hex_encode(pki::random_bytes(8)) + ".draft");
    const auto written = write(draft, source).and_then([&]() -> Result<> {
      if (rename(draft.c_str(), path.c_str()) != 0) return fail(system_error(path.native()));
      std::string lines;
      for (const auto& [name, value] : labels) lines.append(name).append("=").append(value).append("\n");
      return replace_file(labels_of(path), lines, 0640);  // which syncs the folder too
    });
    if (!written) fs::remove(draft, ignored);
    return written;
  }

  Result<> get(const std::string& key, const Sink& sink) override {
    const auto path = TRY(existing_path_of(key));
    const FileDescriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
    if (!file) return fail(system_error(path.native()));
    std::string buffer(std::size_t{256} << 10, '\0');
    while (true) {
      const ssize_t count = read(file.get(), buffer.data(), buffer.size());
      if (count < 0) return fail(system_error(path.native()));
      if (count == 0) return {};
      RETURN_IF_ERROR(sink(std::string_view(buffer).substr(0, count)));
    }
  }

  Result<Labels> labels(const std::string& key) override {
    const auto path = TRY(existing_path_of(key));
    const auto lines = read_file(labels_of(path));
    if (!lines && lines.error().code != Code::NotFound) return fail(lines.error());
    Labels labels;
    for (const std::string& line : split(lines.value_or(""), '\n'))
      if (const auto equals = line.find('='); equals != std::string::npos)
        labels[line.substr(0, equals)] = line.substr(equals + 1);
    return labels;
  }

  Result<std::vector<Object>> list(const std::string& prefix) override {
    const auto inside = TRY(path_of(prefix + "x"));
    std::vector<Object> objects;
    std::error_code error;
    for (fs::recursive_directory_iterator entry(inside.parent_path(), error), end; !error && entry != end;
         entry.increment(error)) {
      std::string key = entry->path().lexically_relative(root_);
      // A neighbour may hold a great many objects.
      if (!key.starts_with(prefix)) entry.disable_recursion_pending();
      std::error_code gone;
      const auto size = static_cast<std::int64_t>(entry->file_size(gone));
      if (!gone && key.starts_with(prefix) && !is_hidden(key)) objects.push_back({std::move(key), size});
    }
    if (error && error != std::errc::no_such_file_or_directory)
      return fail(Code::Unavailable, "cannot list " + root_.native() + ": " + error.message());
    std::ranges::sort(objects, {}, &Object::key);
    return objects;
  }

  Result<> remove(const std::string& key) override {
    const auto path = TRY(path_of(key));
    for (const fs::path& file : {path, labels_of(path)})
      if (unlink(file.c_str()) != 0 && errno != ENOENT) return fail(system_error(file.native()));
    // A folder goes with its last object, as a prefix does.
    for (fs::path folder = fs::path(key).parent_path(); !folder.empty() && rmdir((root_ / folder).c_str()) == 0;)
      folder = folder.parent_path();
    return {};
  }

 private:
  static bool is_hidden(const std::string& key) { return key.starts_with('.') || key.contains("/."); }
  static fs::path labels_of(const fs::path& path) {
    return path.parent_path() / ("." + path.filename().native() + ".labels");
  }

  static Result<> write(const fs::path& path, const Source& source) {
    const FileDescriptor file(::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0640));
    if (!file) return fail(system_error(path.parent_path().native()));
    RETURN_IF_ERROR(source([&](std::string_view bytes) { return file.write_all(bytes); }));
    if (fsync(file.get()) != 0) return fail(system_error(path.native()));
    return {};
  }

  // A process that was killed leaves its draft behind.
  static void remove_abandoned_drafts(const fs::path& folder) {
    std::error_code error;
    const auto long_ago = fs::file_time_type::clock::now() - std::chrono::hours(1);
    for (fs::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
      const std::string name = entry->path().filename();
      if (name.starts_with('.') && name.ends_with(".draft") && entry->last_write_time(error) < long_ago && !error)
        fs::remove(entry->path(), error);
    }
  }

  [[nodiscard]] Result<fs::path> path_of(const std::string& key) const {
    RETURN_IF_ERROR(check_key(key));
    if (is_hidden(key)) return fail(Code::Invalid, "in a folder, an object's name cannot start with a dot");
    std::error_code error;
    if (fs::is_directory(root_, error)) return root_ / key;
    if (error && error != std::errc::no_such_file_or_directory)
      return fail(Code::Unavailable, root_.native() + ": " + error.message());
    // Then the volume is not mounted, which says nothing of what it holds.
    if (!config_.endpoint.empty() && !fs::is_directory(config_.endpoint, error))
      return fail(Code::Unavailable, "the store's folder " + config_.endpoint + " does not exist");
    return fail(no_such_bucket(config_));
  }

  [[nodiscard]] Result<fs::path> existing_path_of(const std::string& key) const {
    return path_of(key).and_then([&](const fs::path& path) -> Result<fs::path> {
      std::error_code error;
      const fs::file_type type = fs::status(path, error).type();
      if (type == fs::file_type::not_found || type == fs::file_type::directory)
        return fail(no_such_object(config_, key));
      return path;
    });
  }

  Config config_;
  fs::path root_;
};

}  // namespace

Result<std::unique_ptr<Store>> open_directory(const std::string& path) {
  return open_folder({.provider = Provider::Folder, .bucket = path});
}

std::unique_ptr<Store> open_folder(const Config& config) { return std::make_unique<FolderStore>(config); }

}  // namespace etcdop::store
