// etcd-backup-worker: the only program that talks to object stores. The operator starts one for each task, and a
// few for all its change logs. `etcd-operator export` becomes `etcd-backup-worker export`. Scratch pods run it too.

#include <crypt.h>
#include <fcntl.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <csignal>
#include <iostream>

#include "backup/worker/scratch_server.h"
#include "backup/worker/serve.h"
#include "backup/worker/work.h"
#include "base/file.h"
#include "base/text.h"

namespace etcdop::backup {
namespace {

namespace fs = std::filesystem;

// As etcd would hash it. It prints nothing for a password that cannot be one.
Result<> print_password_hash(const std::string& file) {
  constexpr int kCost = 10;  // etcd's default
  std::string password = TRY(read_file(file));
  password.erase(password.find_last_not_of("\r\n") + 1);
  if (password.empty() || password.contains('\0')) return {};
  const auto scratch = std::make_unique<crypt_data>();
  const char* salt = crypt_gensalt("$2b$", kCost, nullptr, 0);
  const char* hash = salt != nullptr ? crypt_rn(password.c_str(), salt, scratch.get(), sizeof *scratch) : nullptr;
  if (hash == nullptr) return fail(system_error("hashing root's password"));
  std::cout << hash << std::flush;
  return {};
}

// What the operator's pods run.
Result<> run_in_pod(std::string_view verb, const std::string& argument) {
  const fs::path folder = "/tmp";
  if (verb == "hash-password") return print_password_hash(argument);
  if (verb == "identity") return write_identity(folder).and_then(leave_termination_message);
  if (verb == "scratch" || verb == "hold") return run_scratch_pod(TRY(read_identity(folder)), argument, verb == "hold");
  return fail(Code::Invalid, "usage: etcd-backup-worker export --help");
}

struct ExportOptions {
  std::string source;
  std::string output;
  std::string secret_folder;
  std::string ca_file;
  std::string key_file;
  Point point;
  Requester requester;
  store::Config store;
};

// A folder with a file for each key, as a mounted Secret has.
Result<store::Secret> read_secret(const fs::path& folder) {
  store::Secret secret;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    if (!entry.is_regular_file()) continue;
    const auto value = TRY(read_file(entry.path()));
    secret[entry.path().filename()] = value;
  }
  return secret;
}

Result<Location> locate(const ExportOptions& options) {
  using store::Provider;
  Location location{.store = options.store, .requester = options.requester};
  location.store.allow_ambient = true;
  if (const std::size_t end = options.source.find("://"); end != std::string::npos) {
    const std::string scheme = options.source.substr(0, end);
    const auto provider = store::parse_provider(scheme == "gs" ? "gcs" : scheme);
    const auto path = store::parse_path(options.source.substr(end + 3));
    if (!provider || *provider == Provider::Folder) return fail(Code::Invalid, "the scheme must be s3, gs, abs or oss");
    if (!path) return fail(path.error().during(options.source));
    location.store.provider = *provider;
    location.store.bucket = path->bucket;
    location.key = path->key;
  } else {
    const fs::path file = fs::weakly_canonical(fs::absolute(options.source));
    location.store = {.provider = Provider::Folder, .endpoint = file.parent_path()};
    location.key = file.filename();
  }
  if (!options.secret_folder.empty()) {
    RETURN_IF_ERROR(
        read_secret(options.secret_folder).transform([&](auto secret) { location.store.secret = std::move(secret); }));
  }
  if (!options.ca_file.empty())
    RETURN_IF_ERROR(read_file(options.ca_file).transform([&](auto ca) { location.store.ca = std::move(ca); }));
  if (!options.key_file.empty()) {
    const auto keys = read_file(options.key_file).and_then([](const auto& key) { return read_keys({{"key", key}}); });
    if (!keys) return fail(keys.error().during("--encryption-key"));
    location.keys = *keys;
  }
  return location;
}

// `file` appears only once it is whole.
Result<> save(const Source& source, const std::string& file) {
  std::string draft = file + ".XXXXXX";
  const FileDescriptor output(mkostemp(draft.data(), O_CLOEXEC));
  // Never NotFound, which would be taken for a missing part of the backup.
  if (!output) return fail(Code::Invalid, system_error(file).message);
  auto saved = source([&](std::string_view bytes) { return output.write_all(bytes); });
  if (saved && (fsync(output.get()) != 0 || rename(draft.c_str(), file.c_str()) != 0)) saved = fail(system_error(file));
  if (!saved) unlink(draft.c_str());
  return saved;
}

Result<> export_snapshot(const ExportOptions& options) {
  const auto location = TRY(locate(options));
  const auto store = TRY(open_store(location.store));
  const Task task{location, Inspect{options.point}};
  const Work work{task, *store, [](const Progress&) {}};
  const auto outcome = TRY(recreate(work, [&](const Source& snapshot, std::optional<std::int64_t>) {
    return save(snapshot, options.output).transform([&] { return location.key; });
  }));
  if (!outcome.verify_problem.empty())
    std::cerr << "etcd-operator export: started from an earlier snapshot: " << outcome.verify_problem << '\n';
  std::cout << "Exported " << outcome.key << " to " << options.output << ": revision " << outcome.revision
            << ", SHA-256 " << outcome.sha256 << '\n';
  return {};
}

int run_export(int count, char** arguments) {
  ExportOptions options;
  CLI::App app("Turns a backup into a plain snapshot file, checking it on the way. Needs no Kubernetes.",
               "etcd-operator export");
  app.add_option("source", options.source,
                 "A file, or s3://, gs://, abs:// or oss://<bucket>/<key>; the path of a periodic or continuous backup "
                 "means its latest state")
      ->required();
  app.add_option("-o,--output,output", options.output, "The snapshot file to write")->required();
  auto* to_revision =
      app.add_option("--to-revision", options.point.revision, "For a continuous backup: the last revision to include")
          ->check(CLI::Range(std::int64_t{1}, std::int64_t{INT64_MAX}).description(""));
  const auto set_time = [&](const std::string& text) {
    options.point.time = parse_time(text);
    if (!options.point.time) throw CLI::ValidationError("--to-time", "must be a time such as 2026-02-27T13:05:09Z");
    if (*options.point.time > wall_time()) throw CLI::ValidationError("--to-time", "is in the future");
  };
  app.add_option_function<std::string>("--to-time", set_time,
                                       "For a continuous backup: the state at this time, as in RFC 3339")
      ->excludes(to_revision);
  const auto set_cluster = [&](const std::string& text) {
    if (!parse_hex(text)) throw CLI::ValidationError("--cluster-id", "must be hexadecimal, such as cdf818194e3a8c32");
    options.requester = Requester::of_epoch(*parse_hex(text));
  };
  app.add_option_function<std::string>("--cluster-id", set_cluster, "Whose data, where the path has several clusters'");
  app.add_option("--secret", options.secret_folder,
                 "A folder with a file for each key of the store's Secret [your own cloud identity]")
      ->check(CLI::ExistingDirectory);
  app.add_option("--encryption-key", options.key_file, "A file with the encryptionSecret's key");
  app.add_option("--endpoint", options.store.endpoint, "The store's URL [the vendor's]");
  app.add_option("--region", options.store.region, "For S3 [discovered]");
  app.add_flag("--force-path-style", options.store.force_path_style, "For S3");
  app.add_option("--ca", options.ca_file, "A file with the CA certificates of the endpoint [the system's]");
  try {
    app.parse(count, arguments);
    const auto exported = export_snapshot(options);
    if (!exported) std::cerr << "etcd-operator export: " << exported.error().message << '\n';
    return exported ? 0 : 1;
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  } catch (const fs::filesystem_error& error) {
    std::cerr << "etcd-operator export: " << error.what() << '\n';
    return 1;
  }
}

}  // namespace
}  // namespace etcdop::backup

int main(int count, char** arguments) {
  const std::string_view verb = count > 1 ? arguments[1] : "";
  std::signal(SIGPIPE, SIG_IGN);
  if (verb == "serve") etcdop::backup::serve_one_task();
  if (verb == "share" || verb == "share-ambient") etcdop::backup::serve_many_tasks(verb == "share-ambient");
  if (verb != "export") {
    const auto result = etcdop::backup::run_in_pod(verb, count > 2 ? arguments[2] : "");
    if (!result) std::cerr << result.error().message << '\n';
    return result ? 0 : 2;
  }
  const int code = etcdop::backup::run_export(count - 1, arguments + 1);
  // The SDKs' threads are still running, and must not see static objects destroyed.
  std::cout.flush();
  std::_Exit(code);
}
