#include "launcher/config_source.h"

#include "base/file.h"
#include "pki/signature.h"

namespace etcdop::launcher {
namespace {

// Bounds the harm of a next operator whose clock is behind. The kubelet has refreshed the file long before.
constexpr Duration kPostLasts = 2min;

}  // namespace

Result<> ConfigSource::post(std::string_view signed_config, const std::string& nonce) {
  std::string text = TRY(pki::verify_signed(signed_config, setup_.signer));
  const auto config = TRY(protocol::decode_launcher_config(text));
  if (nonce.empty() || !config.start_token || config.start_token->nonce != nonce)
    return fail(Code::Conflict, "it has no start token that this launcher waits for");
  const std::scoped_lock lock(mutex_);
  posted_ = {std::move(text), config.sent, std::chrono::steady_clock::now() + kPostLasts};
  return {};
}

Result<std::string> ConfigSource::read() {
  auto file = read_file(setup_.in_pod(protocol::kLauncherConfigFolder) / "orders");
  const std::scoped_lock lock(mutex_);
  if (!posted_) return file;
  // The file may still change to a config from before the post.
  const auto in_file = file.and_then(protocol::decode_launcher_config);
  if ((!in_file || in_file->sent < posted_->sent) && std::chrono::steady_clock::now() < posted_->lapse)
    return posted_->text;
  posted_.reset();
  return file;
}

}  // namespace etcdop::launcher
