#include "plugin/command.h"

#include <algorithm>
#include <span>

#include "base/text.h"
#include "plugin/commands/commands.h"

namespace etcdop::plugin {
namespace {

const Flag* find_flag(const Command* command, const std::string& spelling) {
  static const std::vector<Flag> everywhere{{.name = "help", .letter = 'h'}};
  static const std::vector<Flag> without_command{{.name = "version"}};
  for (const auto* flags : {command != nullptr ? &command->flags : &without_command, &kubectl_flags(), &everywhere}) {
    const auto found = std::ranges::find_if(*flags, [&](const Flag& flag) {
      return spelling == "--" + flag.name || spelling == std::string{'-', flag.letter};
    });
    if (found != flags->end()) return &*found;
  }
  return nullptr;
}

// Takes "--name value", "--name=value", "-n value", "-n=value" or "-nvalue" off the front of `words`.
Result<> read_flag(std::span<const std::string>& words, Arguments& arguments) {
  const std::string& word = words.front();
  words = words.subspan(1);
  const std::string spelling = word.substr(0, word.starts_with("--") ? word.find('=') : 2);
  const Flag* flag = find_flag(arguments.command, spelling);
  if (flag == nullptr) return fail(Code::Invalid, "unknown flag " + spelling);
  const bool joined = word.size() > spelling.size();
  const std::string value = word.substr(spelling.size() + (joined && word[spelling.size()] == '=' ? 1 : 0));
  if (flag->placeholder.empty()) {
    if (joined && value != "true" && value != "false")
      return fail(Code::Invalid, spelling + " takes true or false, not \"" + value + "\"");
    arguments.flags[flag->name] = {"true"};
    if (value == "false") arguments.flags.erase(flag->name);
  } else if (joined) {
    arguments.flags[flag->name].push_back(value);
  } else if (words.empty()) {
    arguments.unfinished = flag;
  } else {
    arguments.flags[flag->name].push_back(words.front());
    words = words.subspan(1);
  }
  return {};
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
  for (const Command& command : commands()) {
    if (command.name.starts_with(word.substr(0, 4))) similar.push_back("\"" + command.name + "\"");
  }
  return {Code::Invalid, "unknown command \"" + word + "\"" +
                             (similar.empty() ? "" : "; did you mean " + join(similar, " or ") + "?")};
}

}  // namespace

const std::vector<Command>& commands() {
  static const std::vector<Command> all{status_command(),  plan_command(),        doctor_command(),  backup_command(),
                                        backups_command(), restore_command(),     recover_command(), snapshot_command(),
                                        defrag_command(),  move_leader_command(), restart_command(), ctl_command(),
                                        images_command(),  completion_command(),  manual_command()};
  return all;
}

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
  Arguments arguments;
  std::span<const std::string> rest = words;
  while (!rest.empty() && rest.front() != "--") {
    if (rest.front().size() < 2 || !rest.front().starts_with('-')) {
      read_operand(rest.front(), arguments);
      rest = rest.subspan(1);
    } else if (const auto read = read_flag(rest, arguments); !read) {
      const bool misspelt = arguments.command == nullptr && !arguments.operands.empty();
      return fail(misspelt ? unknown_command(arguments.operands.front()) : read.error());
    }
  }
  if (rest.empty()) return arguments;
  const bool passes_on = arguments.command != nullptr && !arguments.command->passes_on.empty();
  (passes_on ? arguments.passed_on : arguments.operands).append_range(rest.subspan(1));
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
