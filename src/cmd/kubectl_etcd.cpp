// kubectl-etcd, which is also kubectl_complete-etcd under that name.

#include <iostream>

#include "plugin/command.h"
#include "plugin/commands/commands.h"
#include "plugin/interrupt.h"
#include "plugin/session.h"

namespace etcdop::plugin {
namespace {

int refuse(const Error& mistake) {
  note("error: " + mistake.message + "\nSee: kubectl etcd --help");
  return 2;
}

int run(const Words& words) {
  const auto arguments = read_arguments(words);
  if (!arguments) return refuse(arguments.error());
  const Command* command = arguments->command;
  const bool bare = command == nullptr && arguments->operands.empty();
  if (bare || arguments->has("help")) {
    std::cout << (bare && arguments->has("version") ? version_line() + "\n" : help_for(command));
    return 0;
  }
  if (const auto checked = check_complete(*arguments); !checked) return refuse(checked.error());
  const auto result =
      command->run != nullptr ? Session::open(*arguments).and_then(command->run) : command->run_offline(*arguments);
  if (!result && !result.error().message.empty()) note("error: " + result.error().message);
  return result ? 0 : 1;
}

}  // namespace
}  // namespace etcdop::plugin

int main(int count, char** arguments) {
  etcdop::plugin::handle_interrupts();
  const bool asked = count > 1 && std::string_view(arguments[1]) == "__complete";
  const etcdop::plugin::Words words(arguments + (asked ? 2 : 1), arguments + count);
  if (!asked && !std::string_view(arguments[0]).ends_with("kubectl_complete-etcd")) return etcdop::plugin::run(words);
  std::cout << etcdop::plugin::complete(words);
  return 0;
}
