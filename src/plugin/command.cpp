#include "plugin/command.h"

#include <CLI/CLI.hpp>
#include <algorithm>

#include "base/text.h"

namespace etcdop::plugin {
namespace {

// Those of `command`, or of every command if it is null. A name means the same kind of flag in all.
std::map<std::string, const Flag*> flags_by_name(const Command* command) {
  static const std::vector<Flag> everywhere{{.name = "help", .letter = 'h'}, {.name = "version"}};
  std::map<std::string, const Flag*> flags;
  for (const Command& each : commands()) {
    for (const Flag& flag : each.flags)
      if (command == nullptr || command == &each) flags[flag.name] = &flag;
  }
  for (const Flag& flag : kubectl_flags()) flags[flag.name] = &flag;
  for (const Flag& flag : everywhere) flags[flag.name] = &flag;
  return flags;
}

// Returns the words that are no flag.
Result<Words> read_flags(Words words, const Command* command, Arguments& arguments) {
  CLI::App app;
  app.set_help_flag();
  app.allow_extras();
  for (const auto& [name, flag] : flags_by_name(command)) {
    const Words spellings{"--" + name, std::string{'-', flag->letter}};
    const std::string names = flag->letter != 0 ? join(spellings, ",") : spellings[0];
    if (flag->placeholder.empty()) {
      app.add_flag_callback(names, [&, name] { arguments.flags[name] = {"true"}; });
      continue;
    }
    app.add_option_function<Words>(names, [&, name](const Words& values) { arguments.flags[name] = values; })
        ->allow_extra_args(false);
    if (!words.empty() && std::ranges::contains(spellings, words.back())) arguments.unfinished = flag;
  }
  if (arguments.unfinished != nullptr) words.pop_back();
  Words reversed;
  for (const std::string& word : std::views::reverse(words)) {
    // kubectl reads "-n=value" and "--name=" too.
    const std::size_t equals = word.starts_with('-') ? word.find('=') : std::string::npos;
    const bool splits = equals == 2 || (equals != std::string::npos && equals + 1 == word.size());
    reversed.append_range(splits ? Words{word.substr(equals + 1), word.substr(0, equals)} : Words{word});
  }
  try {
    app.parse(reversed);
  } catch (const CLI::ParseError& error) {
    return fail(Code::Invalid, error.what());
  }
  return app.remaining();
}

void read_operand(const std::string& word, Arguments& arguments) {
  if (arguments.command == nullptr && arguments.operands.empty() && word == "help") {
    arguments.flags["help"] = {"true"};
    return;
  }
  arguments.operands.push_back(word);
  if (arguments.command != nullptr) return;
  const auto found = std::ranges::find(commands(), join(arguments.operands, " "), &Command::name);
  if (found == commands().end()) return;
  arguments.command = &*found;
  arguments.operands.clear();
}

Error unknown_command(const std::string& word) {
  Words similar;
  for (const Command& command : commands())
    if (command.name.starts_with(word.substr(0, 4))) similar.push_back("\"" + command.name + "\"");
  return {Code::Invalid, "unknown command \"" + word + "\"" +
                             (similar.empty() ? "" : "; did you mean " + join(similar, " or ") + "?")};
}

}  // namespace

const std::vector<Flag>& kubectl_flags() {
  static const std::vector<Flag> all{
      {"namespace", "NAME", "The namespace, if not the context's", Offer::Namespaces, 'n'},
      {"kubeconfig", "FILE", "The kubeconfig, if not $KUBECONFIG or ~/.kube/config", Offer::Files},
      {"context", "NAME", "The kubeconfig's context to use", Offer::Contexts},
      {"cluster", "NAME", "The kubeconfig's cluster to use"},
      {"user", "NAME", "The kubeconfig's user to use"},
      {"server", "URL", "The address of the API server", Offer::Nothing, 's'},
      {"certificate-authority", "FILE", "The API server's CA", Offer::Files},
      {"tls-server-name", "NAME", "The name that the API server's certificate must have"},
      {"insecure-skip-tls-verify", "", "Do not check the API server's certificate"},
      {"client-certificate", "FILE", "The certificate to show to the API server", Offer::Files},
      {"client-key", "FILE", "Its key", Offer::Files},
      {"token", "TOKEN", "A bearer token for the API server"},
      {"as", "USER", "The user to impersonate"},
      {"as-group", "GROUP", "A group to impersonate; may be repeated"},
      {"as-uid", "UID", "The UID to impersonate"},
      {"request-timeout", "DURATION", "How long one request to the API server may take [15s]"}};
  return all;
}

std::string Arguments::value(const std::string& flag) const { return has(flag) ? flags.at(flag).back() : ""; }

Words Arguments::values(const std::string& flag) const { return has(flag) ? flags.at(flag) : Words{}; }

Result<Duration> Arguments::duration(const std::string& flag) const {
  if (!has(flag)) return 0s;
  const std::string text = value(flag);
  if (const auto span = parse_duration(parse_integer(text) ? text + "s" : text)) return *span;
  return fail(Code::Invalid, "--" + flag + ": \"" + text + "\" is not a duration, such as 90s or 5m");
}

std::string Arguments::cluster() const {
  const auto required = std::ranges::count(command->operands, true, &Operand::required);
  return std::ssize(operands) > required ? operands.front() : "";
}

Result<Arguments> read_arguments(const Words& words) {
  const auto dashes = std::ranges::find(words, "--");
  // Flags may come before the command, so the first reading only finds that.
  Arguments arguments;
  for (int reading = 0; reading < 2; ++reading) {
    const Command* command = std::exchange(arguments, {}).command;
    const auto others = TRY(read_flags({words.begin(), dashes}, command, arguments));
    for (const std::string& word : others) {
      if (word.size() < 2 || !word.starts_with('-')) {
        read_operand(word, arguments);
      } else if (reading > 0) {
        const bool misspelt = arguments.command == nullptr && !arguments.operands.empty();
        return fail(misspelt ? unknown_command(arguments.operands.front())
                             : Error{Code::Invalid, "unknown flag " + word.substr(0, word.find('='))});
      }
    }
  }
  if (dashes == words.end()) return arguments;
  const bool passes_on = arguments.command != nullptr && !arguments.command->passes_on.empty();
  (passes_on ? arguments.passed_on : arguments.operands).append_range(std::ranges::subrange(dashes + 1, words.end()));
  return arguments;
}

Result<> check_complete(const Arguments& arguments) {
  if (arguments.command == nullptr) return fail(unknown_command(arguments.operands.front()));
  const Command& command = *arguments.command;
  if (const Flag* flag = arguments.unfinished) return fail(Code::Invalid, "--" + flag->name + " needs a value");
  if (!command.passes_on.empty() && arguments.passed_on.empty())
    return fail(Code::Invalid, command.passes_on + " must follow \"--\", as in: kubectl etcd " + command.examples[0]);
  if (arguments.operands.size() > command.operands.size())
    return fail(Code::Invalid, "unexpected argument \"" + arguments.operands[command.operands.size()] + "\"");
  if (std::ssize(arguments.operands) < std::ranges::count(command.operands, true, &Operand::required))
    return fail(Code::Invalid, command.operands.back().placeholder + " is missing");
  if (arguments.has("output") && !arguments.wants_json())
    return fail(Code::Invalid, "--output: the one format is json, not \"" + arguments.value("output") + "\"");
  for (const char* flag : {"timeout", "request-timeout"}) RETURN_IF_ERROR(arguments.duration(flag));
  return {};
}

}  // namespace etcdop::plugin
