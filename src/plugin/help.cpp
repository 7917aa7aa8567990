#include "plugin/command.h"

#include "base/text.h"
#include "plugin/terminal.h"

namespace etcdop::plugin {
namespace {

constexpr char kAbout[] =
    "Looks after the etcd clusters that etcd-operator runs. Everything goes through the API server, so it works "
    "wherever kubectl does. CLUSTER may be left out when the namespace has only one.";

std::string synopsis(const Command& command) {
  std::string text = "kubectl etcd " + command.name;
  for (const Operand& operand : command.operands)
    text += operand.required ? " " + operand.placeholder : " [" + operand.placeholder + "]";
  if (!command.flags.empty()) text += " [flags]";
  return command.passes_on.empty() ? text : text + " -- " + command.passes_on;
}

std::string spelling(const Flag& flag) {
  return (flag.letter != 0 ? std::string{'-', flag.letter, ',', ' '} : "    ") + "--" + flag.name +
         (flag.placeholder.empty() ? "" : " " + flag.placeholder);
}

std::string flags_section(const std::string& title, const std::vector<Flag>& flags) {
  Rows rows;
  for (const Flag& flag : flags) rows.push_back({spelling(flag), flag.help});
  return section(title, rows);
}

std::string roff(std::string_view text) {
  std::string escaped = "\\&";  // or a leading dot would make it a request
  for (const char letter : text) escaped += letter == '\\' ? "\\e" : letter == '-' ? "\\-" : std::string{letter};
  return escaped + "\n";
}

std::string roff_flags(const std::vector<Flag>& flags) {
  std::string text;
  for (const Flag& flag : flags) text += ".TP\n.B " + roff(trim(spelling(flag))) + roff(flag.help);
  return text;
}

}  // namespace

std::string version_line() { return "kubectl-etcd " ETCD_OPERATOR_VERSION; }

std::string help_for(const Command* command) {
  if (command == nullptr) {
    Rows rows;
    for (const Command& each : commands()) rows.push_back({each.name, each.summary});
    return wrapped(kAbout) + section("Commands", rows) + flags_section("kubectl's flags", kubectl_flags()) +
           "\nFor more on one command: kubectl etcd COMMAND --help\n";
  }
  Rows examples;
  for (const std::string& example : command->examples) examples.push_back({"kubectl etcd " + example});
  return wrapped(command->summary + ". " + command->description) + section("Usage", {{synopsis(*command)}}) +
         section("Examples", examples) + flags_section("Flags", command->flags) +
         (command->run != nullptr ? "\nIt also takes kubectl's flags, such as -n and --context.\n" : "");
}

std::string manual_page() {
  std::string page = ".TH KUBECTL\\-ETCD 1 \"\" \"" + version_line() + "\"\n.nh\n.ad l\n" +
                     ".SH NAME\nkubectl\\-etcd \\- look after etcd clusters on Kubernetes\n" +
                     ".SH SYNOPSIS\n.B kubectl etcd\n.I COMMAND\n[flags]\n.SH DESCRIPTION\n" + roff(kAbout) +
                     ".SH COMMANDS\n";
  for (const Command& command : commands()) {
    page += ".SS " + roff(synopsis(command)) + roff(command.summary + ". " + command.description) +
            roff_flags(command.flags) + ".PP\n.RS\n.nf\n";
    for (const std::string& example : command.examples) page += roff("$ kubectl etcd " + example);
    page += ".fi\n.RE\n";
  }
  return page + ".SH OPTIONS\n" + roff_flags(kubectl_flags()) +
         ".SH ENVIRONMENT\n.TP\n.B KUBECONFIG\nAs for kubectl.\n.TP\n.B NO_COLOR\nTurns colour off.\n"
         ".SH EXIT STATUS\n0 on success, 1 on failure, and 2 for a mistake in the command line.\n"
         "\\fBctl\\fR exits as etcdctl does.\n.SH SEE ALSO\n.BR kubectl (1),\n.BR etcd\\-operator (1)\n";
}

}  // namespace etcdop::plugin
