#include <iostream>

#include "base/text.h"
#include "plugin/commands/commands.h"
#include "plugin/kubectl.h"
#include "plugin/session.h"

namespace etcdop::plugin {
namespace {

constexpr char kOfferFiles[] = ":0\n";
constexpr char kOfferNoFiles[] = ":4\n";

// Each only asks the program, so none goes out of date.
const std::map<std::string, std::string_view> kScripts{{"bash", R"(_kubectl_etcd() {
  local words answer typed
  read -ra words <<<"${COMP_LINE:0:COMP_POINT}"
  [[ ${COMP_LINE:COMP_POINT-1:1} != " " ]] || words+=("")
  mapfile -t answer < <("${words[0]}" __complete "${words[@]:1}" 2>/dev/null)
  [[ ${answer[*]: -1} != :0 ]] || compopt -o default 2>/dev/null
  COMPREPLY=("${answer[@]:0:${#answer[@]}-1}")
  COMPREPLY=("${COMPREPLY[@]%%$'\t'*}")
  typed=${words[-1]}
  [[ $typed != -*=* ]] || COMPREPLY=("${COMPREPLY[@]#*=}") # bash ends a word there
}
complete -F _kubectl_etcd kubectl-etcd
)"},
                                                       {"zsh", R"(#compdef kubectl-etcd
_kubectl-etcd() {
  local -a answer candidates
  answer=("${(@f)$(${words[1]} __complete "${(@)words[2,CURRENT]}" 2>/dev/null)}")
  candidates=("${(@)${(@)${(@)answer[1,-2]}//:/\\:}//$'\t'/:}")
  _describe kubectl-etcd candidates || { [[ ${answer[-1]} == :0 ]] && _files }
}
if [[ ${funcstack[1]} == _kubectl-etcd ]]; then _kubectl-etcd "$@"; else compdef _kubectl-etcd kubectl-etcd; fi
)"},
                                                       {"fish", R"(function __kubectl_etcd_complete
    set -l words (commandline -opc)
    set -l typed (commandline -ct)
    set -l answer ($words[1] __complete $words[2..] "$typed" 2>/dev/null)
    string match -v -r '^:\d+$' -- $answer
    if test "$answer[-1]" = :0
        __fish_complete_path "$typed"
    end
end
complete -c kubectl-etcd -f -a '(__kubectl_etcd_complete)'
)"},
                                                       {"kubectl", R"(#!/bin/sh
exec kubectl-etcd __complete "$@"
)"}};

// A shell must not hang on a server that is away, and has no use for its errors.
Words names_in_kubernetes(Arguments arguments, Offer offer) {
  arguments.flags.try_emplace("request-timeout", Words{"3s"});
  const auto session = Session::open(arguments);
  if (!session) return {};
  Words names;
  const auto add = [&](kube::Resource resource, const std::string& ns) {
    std::ignore = session->kube.list(resource, ns, {}, [&](const Json& item) { names.push_back(name_of(item)); });
  };
  if (offer == Offer::Namespaces) add(kube::kNamespaces, "");
  if (offer == Offer::Backups) add(controller::kBackups, session->ns);
  if (offer == Offer::Clusters)
    for (const kube::Resource resource : {controller::kClusters, controller::kExternalEtcds})
      add(resource, session->ns);
  if (offer == Offer::Members) {
    const Json cluster = session->cluster().value_or(Json());
    for (const Json& member : at(cluster, {"status", "memberDetails"}))
      names.push_back(string_at(member, {"name"}) + "\t" + string_at(member, {"role"}));
  }
  return names;
}

Words values_for(const Arguments& arguments, Offer offer) {
  if (offer == Offer::Nothing || offer == Offer::Files) return {};
  if (offer == Offer::Formats) return {"json"};
  if (offer == Offer::Shells) return {"bash", "zsh", "fish", "kubectl"};
  if (offer != Offer::Contexts) return names_in_kubernetes(arguments, offer);
  return split(trim(kubectl_output(arguments, {"config", "get-contexts", "--output=name"}).value_or("")), '\n');
}

Words flags_of(const Command* command) {
  Words candidates;
  std::vector<Flag> flags = command != nullptr ? command->flags : std::vector<Flag>();
  if (command == nullptr || command->run != nullptr) flags.append_range(kubectl_flags());
  for (const Flag& flag : flags) candidates.push_back("--" + flag.name + "\t" + flag.help);
  return candidates;
}

// The next word of each command that starts with `so_far`.
Words commands_after(const Words& so_far) {
  const std::string start = so_far.empty() ? "" : join(so_far, " ") + " ";
  Words candidates;
  for (const Command& command : commands()) {
    if (!command.name.starts_with(start)) continue;
    candidates.push_back(split(command.name.substr(start.size()), ' ').front() + "\t" + command.summary);
  }
  return candidates;
}

Result<> completion(const Arguments& arguments) {
  const auto script = kScripts.find(arguments.operands.front());
  if (script == kScripts.end()) return fail(Code::Invalid, "the shell must be bash, zsh, fish or kubectl");
  std::cout << script->second;
  return {};
}

}  // namespace

std::string complete(const Words& words) {
  Words before(words.begin(), words.end() - (words.empty() ? 0 : 1));
  const std::string typed = words.empty() ? "" : words.back();
  const std::string flag_part = typed.starts_with("--") ? typed.substr(0, typed.find('=') + 1) : "";
  if (!flag_part.empty()) before.push_back(flag_part.substr(0, flag_part.size() - 1));
  const auto arguments = read_arguments(before);
  if (!arguments || std::ranges::contains(before, "--")) return kOfferNoFiles;

  const Command* command = arguments->command;
  Offer offer = Offer::Nothing;
  Words candidates;
  if (arguments->unfinished != nullptr)
    offer = arguments->unfinished->offer;
  else if (typed.starts_with('-'))
    candidates = flag_part.empty() ? flags_of(command) : Words{};
  else if (command == nullptr)
    candidates = commands_after(arguments->operands);
  else if (arguments->operands.size() < command->operands.size())
    offer = command->operands[arguments->operands.size()].offer;
  candidates.append_range(values_for(*arguments, offer));
  std::string answer;
  for (const std::string& candidate : candidates)
    if (!candidate.empty() && candidate.starts_with(typed.substr(flag_part.size())))
      answer += flag_part + candidate + "\n";
  return answer + (offer == Offer::Files ? kOfferFiles : kOfferNoFiles);
}

Command completion_command() {
  return {
      .name = "completion",
      .summary = "Print a completion script",
      .description =
          "Those for bash, zsh and fish complete kubectl-etcd. The one for kubectl completes \"kubectl etcd\" in any "
          "shell: save it on PATH as an executable called kubectl_complete-etcd.",
      .operands = {{"SHELL", Offer::Shells, true}},
      .examples = {"completion bash >~/.local/share/bash-completion/completions/kubectl-etcd",
                   "completion kubectl | install /dev/stdin ~/.local/bin/kubectl_complete-etcd"},
      .run_offline = completion};
}

}  // namespace etcdop::plugin
