#pragma once

#include <filesystem>
#include <iostream>

#include "base/text.h"
#include "e2e/harness/namespace.h"
#include "e2e/harness/wait.h"

namespace etcdop::e2e {

// A network namespace with one route, to the API server, and a home folder that goes with it.
class Laptop {
 public:
  // `number` sets it apart from the laptops of other tests.
  Laptop(const Namespace& ns, int number)
      : ns_(ns.name()),
        home_(run("mktemp --directory")),
        holder_("exec unshare --net bash -c 'echo $$; exec sleep 1200'") {
    eventually("the laptop is on", [&] { return holder_.out().ends_with('\n'); });
    pid_ = trim(holder_.out());
    const std::string server = sandbox_setting("SANDBOX_ADDRESS");
    const bool six = server.contains(':');
    const std::string link = "laptop" + pid_;
    const std::string subnet =
        six ? "fd00:201:" + std::to_string(number) + "::" : "10.201." + std::to_string(number) + ".";
    const std::string length = six ? "/64 nodad" : "/24";
    run("ip link add " + link + " up type veth peer name eth0 netns " + pid_ + " && ip address add " + subnet + "1" +
        length + " dev " + link);
    run(there("ip link set lo up && ip link set eth0 up && ip address add " + subnet + "2" + length +
              " dev eth0 && ip route add " + server + " via " + subnet + "1"));
  }
  Laptop(const Laptop&) = delete;
  Laptop& operator=(const Laptop&) = delete;
  ~Laptop() { std::filesystem::remove_all(home_); }

  // A bash command line that runs `command` on the laptop, where the plugin is installed.
  [[nodiscard]] std::string there(const std::string& command) const {
    const std::string programs = std::filesystem::absolute("build/bin");
    return "cd " + home_ + " && PATH=" + shell_word(programs) + ":$PATH exec nsenter --net --target " + pid_ +
           " bash -c " + shell_word(command);
  }
  [[nodiscard]] std::string plugin(const std::string& arguments) const {
    return there("exec kubectl etcd -n " + ns_ + " " + arguments);
  }

  // Runs a script with kubectl set to the namespace, and agrees to its question. Returns all that it printed.
  std::string type(const std::string& script) const {
    step("$ " + script);
    const std::string set_up =
        "set -e -o pipefail; kubectl config view --flatten >own; mv own kubeconfig; export KUBECONFIG=kubeconfig; "
        "kubectl config set-context --current --namespace " +
        ns_ + " >/dev/null; exec 2>&1; ";
    return run(there(set_up + script), "y\n") + "\n";
  }

  // Both of these return what it printed, the second on either stream.
  std::string etcd(const std::string& arguments, const std::string& input = "") const {
    const Outcome outcome = shown(arguments, input);
    require(outcome.ok, "kubectl etcd " + arguments + " failed");
    return std::string(trim(outcome.out));
  }
  [[nodiscard]] std::string refusal(const std::string& arguments, const std::string& input = "") const {
    const Outcome outcome = shown(arguments, input);
    require(!outcome.ok, "kubectl etcd " + arguments + " succeeded");
    return outcome.errors + outcome.out;
  }
  [[nodiscard]] Object json(const std::string& arguments) const {
    step("$ kubectl etcd " + arguments + " -o json");
    return Object::parse(run(plugin(arguments + " -o json")));
  }

  [[nodiscard]] Outcome shown(const std::string& arguments, const std::string& input) const {
    step("$ kubectl etcd " + arguments);
    Outcome outcome = attempt(plugin(arguments), input);
    std::cerr << outcome.errors << outcome.out;
    return outcome;
  }

 private:
  std::string ns_;
  std::string home_;
  Process holder_;
  std::string pid_;
};

}  // namespace etcdop::e2e
