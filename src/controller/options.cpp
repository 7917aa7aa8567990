#include "controller/options.h"

#include <CLI/CLI.hpp>

#include "backup/platform.h"
#include "base/log.h"
#include "base/text.h"
#include "controller/observe/addresses.h"

namespace etcdop::controller {
namespace {

Result<api::Version> read_version(const std::string& text) {
  if (const auto version = api::parse_version(text)) return *version;
  return fail(Code::Invalid, "\"" + text + "\" is not an etcd release, such as 3.6.18");
}

// `take` gets what `parse` makes of each value.
CLI::Option* add_parsed(CLI::App& app, const std::string& flag, const std::string& help, auto parse, auto take) {
  const auto read = [=](const std::vector<std::string>& texts) {
    for (const std::string& text : texts)
      if (const auto taken = parse(text).transform(take); !taken)
        throw CLI::ValidationError(flag, taken.error().message);
  };
  return app.add_option_function<std::vector<std::string>>(flag, read, help)->allow_extra_args(false)->take_all();
}

std::string check_name(const std::string& name) {
  const bool valid = !name.empty() && name.size() <= 63 && !name.starts_with('-') && !name.ends_with('-') &&
                     name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") == std::string::npos;
  return valid ? "" : "\"" + name + "\" is not a name of at most 63 lower-case letters, digits and inner dashes";
}

void add_scope_flags(CLI::App& app, Options& options) {
  app.add_flag("--cluster-wide", options.cluster_wide,
               "Serve the clusters, in every namespace, whose scope annotation is clusterwide");
  app.add_option("--watch-namespaces", options.watch_namespaces, "Serve these namespaces [the operator's own]")
      ->delimiter(',')
      ->take_all();
  app.add_option("--namespace-selector", options.namespace_selector,
                 "Serve the namespaces whose labels match, such as team=a");
  app.add_option("--selector", options.selector, "Serve only the objects whose labels match, such as shard=a");
  app.add_option("--lock-name", options.lock_name, "Sets apart operators that run in one namespace [etcd-operator]")
      ->check(check_name);
  app.add_option("--tenant-ranges", options.tenant_ranges,
                 "Addresses outside their namespace that tenants may name as endpoints, such as 10.1.0.0/16")
      ->delimiter(',')
      ->take_all()
      ->check([](const std::string& text) {
        return is_address_range(text) ? "" : "\"" + text + "\" is not an address or a CIDR range";
      });
}

void settle_scope(Options& options) {
  const std::array chosen{options.cluster_wide, !options.watch_namespaces.empty(), !options.namespace_selector.empty()};
  const auto count = std::ranges::count(chosen, true);
  if (count > 1)
    throw CLI::ValidationError("give only one of --cluster-wide, --watch-namespaces and --namespace-selector");
  if (!options.namespace_selector.empty()) options.watch_namespaces = {""};
  // OLM names the namespaces of the OperatorGroup, and none to mean all.
  if (const char* targets = std::getenv("OLM_TARGET_NAMESPACES"); targets != nullptr && count == 0)
    options.watch_namespaces = *targets == '\0' ? std::vector<std::string>{""} : split(targets, ',');
}

void add_image_flags(CLI::App& app, Options& options) {
  api::ImageSource& images = options.settings.images;
  add_parsed(app, "--image-registry",
             "A mirror that takes the place of every image's registry, such as mirror.example.com:5000/team",
             api::parse_registry, [&](const std::string& registry) { images.registry = registry; });
  add_parsed(app, "--etcd-image-digests", "Pins the images of the default repository, such as 3.6.18=sha256:...",
             api::parse_pinned_digest, [&](const auto& pinned) { images.digests[pinned.first] = pinned.second; })
      ->delimiter(',');
  app.add_option("--image-pull-secrets", options.pull_secrets,
                 "Secrets, in each cluster's namespace, that new pods pull with")
      ->delimiter(',')
      ->take_all();
}

void add_cluster_flags(CLI::App& app, Options& options) {
  app.add_option("--launcher-image", options.launcher_image,
                 "The image of scratch pods, and that members get the launcher from [the operator's own]");
  app.add_option("--init-image", options.init_image,
                 "A small image with only the launcher, for members that do not start from a snapshot");
  app.add_option("--architecture", options.architecture,
                 "Keeps new pods on nodes that can run that image, such as amd64")
      ->check(check_name);
  app.add_option("--cluster-domain", options.cluster_domain,
                 "Kubernetes' DNS domain, for certificates [from /etc/resolv.conf]")
      ->transform([](const std::string& domain) { return domain.substr(domain.starts_with('.') ? 1 : 0); });
  plan::Settings& settings = options.settings;
  app.add_option_function<std::string>(
         "--default-storage", [&](const std::string& kind) { settings.pvcs_by_default = kind == "pvc"; },
         "Where a new cluster that names no storage keeps its data [pvc]")
      ->transform(CLI::IsMember({"pvc", "emptyDir"}, CLI::ignore_case));
  add_parsed(app, "--default-etcd-version",
             "The version of a new cluster that names none [" + settings.default_version.text() + "]", read_version,
             [&](const api::Version& version) { settings.default_version = version; });
  add_parsed(app, "--upgrade-via", "The patch through which an upgrade passes each minor, such as 3.4.45,3.5.37",
             read_version, [&](const api::Version& version) { settings.upgrade_via[version.minor] = version; })
      ->delimiter(',');
}

void add_backup_flags(CLI::App& app, BackupOptions& options) {
  auto* secret = app.add_option("--backup-store-secret", options.store_secret,
                                "The platform store: a Secret in the operator's namespace that describes an account");
  app.add_option("--backup-store-dir", options.store_folder, "The platform store: a mounted folder")->excludes(secret);
  app.add_option("--backup-store-prefix", options.store_prefix,
                 "What the platform store's buckets start with [etcd-backups]")
      ->check(
          [](const std::string& prefix) { return backup::check_platform_prefix(prefix).error_or(Error{}).message; });
  app.add_flag("--allow-ambient-credentials", options.allow_ambient_credentials,
               "Let backups and restores that bring no credentials use the operator's cloud identity");
  app.add_option("--max-concurrent-backups", options.most_at_once,
                 "How many backups, and how many restores, run at once [2]")
      ->check(CLI::Range(1, 64));
  app.add_option("--max-change-logs-per-namespace", options.most_logs_per_tenant,
                 "How many continuous backups a namespace other than the operator's own may have [20]")
      ->check(CLI::Range(1, 1000));
}

void parse(CLI::App& app, std::vector<std::string> arguments) {
  // Go's flags take one dash as well as two.
  for (std::string& argument : arguments)
    if (argument.size() > 2 && argument[0] == '-' && std::isalpha(argument[1]) != 0) argument.insert(0, "-");
  std::ranges::reverse(arguments);
  app.parse(arguments);
}

}  // namespace

std::expected<Options, int> parse_options(const std::string& program, const std::string& version,
                                          std::vector<std::string> arguments) {
  Options options;
  CLI::App app("Runs etcd on Kubernetes.", program);
  app.option_defaults()->take_last();
  app.set_version_flag("--version", program + " Version: " + version);
  app.add_flag("--create-crd", options.create_crd, "Create the CRDs that are missing [true]");
  add_scope_flags(app, options);
  app.add_option("--listen-addr", options.listen_address,
                 "Where /metrics, /healthz and /readyz are served [0.0.0.0:8080]");
  app.add_option("--kubeconfig", options.kubeconfig, "For running outside Kubernetes");
  app.add_option("--namespace", options.own_namespace, "The operator's own namespace, which holds its locks")
      ->envname("MY_POD_NAMESPACE");
  add_parsed(app, "--log-level", "debug, info, warning or error [info]", log::set_level, [] {});
  add_image_flags(app, options);
  add_cluster_flags(app, options);
  app.add_option("--gc-interval")->description("No effect; accepted as in coreos/etcd-operator")->expected(1);
  app.add_option_function<int>(
      "--chaos-level",
      [](int level) {
        if (level > 0) log::warning("--chaos-level has no effect: this operator never kills members at random");
      },
      "No effect; accepted as in coreos/etcd-operator");
  add_backup_flags(app, options.backup);
  app.footer("To turn a backup into a snapshot file: etcd-operator export --help");

  try {
    parse(app, std::move(arguments));
    settle_scope(options);
  } catch (const CLI::ParseError& error) {
    return std::unexpected(app.exit(error) == 0 ? 0 : 2);
  }
  return options;
}

Result<Options> read_options(std::vector<std::string> arguments) {
  Options options;
  CLI::App app;
  app.allow_extras()->option_defaults()->take_last();
  for (const auto add : {add_scope_flags, add_image_flags, add_cluster_flags}) add(app, options);
  try {
    parse(app, std::move(arguments));
  } catch (const CLI::ParseError& error) {
    return fail(Code::Invalid, error.what());
  }
  return options;
}

}  // namespace etcdop::controller
