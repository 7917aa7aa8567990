#include <zstd.h>

#include <memory>

#include "backup/streams.h"

namespace etcdop::backup {
namespace {

constexpr std::string_view kZstdMagic = "\x28\xB5\x2F\xFD";
// The window is memory that a stored object asks for. This covers zstd's levels up to 19.
constexpr int kLargestWindowLog = 25;

}  // namespace

Source compressed(Source plain) {
  return [plain = std::move(plain)](const Sink& sink) -> Result<> {
    const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context(ZSTD_createCCtx(), ZSTD_freeCCtx);
    ZSTD_CCtx_setParameter(context.get(), ZSTD_c_checksumFlag, 1);
    std::string buffer(ZSTD_CStreamOutSize(), '\0');
    const auto feed = [&](std::string_view bytes, ZSTD_EndDirective mode) -> Result<> {
      ZSTD_inBuffer input{bytes.data(), bytes.size(), 0};
      std::size_t pending = 0;
      do {
        ZSTD_outBuffer output{buffer.data(), buffer.size(), 0};
        pending = ZSTD_compressStream2(context.get(), &output, &input, mode);
        if (ZSTD_isError(pending) != 0) return fail(Code::Internal, ZSTD_getErrorName(pending));
        RETURN_IF_ERROR(sink(std::string_view(buffer).substr(0, output.pos)));
      } while (input.pos < input.size || (mode == ZSTD_e_end && pending > 0));
      return {};
    };
    RETURN_IF_ERROR(plain([&](std::string_view bytes) { return feed(bytes, ZSTD_e_continue); }));
    return feed("", ZSTD_e_end);
  };
}

Source decompressed(Source frame) {
  return [frame = std::move(frame)](const Sink& sink) -> Result<> {
    const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context(ZSTD_createDCtx(), ZSTD_freeDCtx);
    ZSTD_DCtx_setParameter(context.get(), ZSTD_d_windowLogMax, kLargestWindowLog);
    std::string buffer(ZSTD_DStreamOutSize(), '\0');
    std::size_t pending = 0;
    const auto inflate = [&](std::string_view bytes) -> Result<> {
      // zstd keeps back a frame's last byte until it has handed out everything.
      for (ZSTD_inBuffer input{bytes.data(), bytes.size(), 0}; input.pos < input.size;) {
        ZSTD_outBuffer output{buffer.data(), buffer.size(), 0};
        pending = ZSTD_decompressStream(context.get(), &output, &input);
        if (ZSTD_isError(pending) != 0)
          return fail(Code::Corrupt, std::string("the object has been altered: zstd: ") + ZSTD_getErrorName(pending));
        RETURN_IF_ERROR(sink(std::string_view(buffer).substr(0, output.pos)));
      }
      return {};
    };
    std::string head;
    RETURN_IF_ERROR(frame([&](std::string_view bytes) -> Result<> {
      const bool undecided = head.size() < kZstdMagic.size();
      if (undecided) bytes = head.append(bytes);
      if (head.size() < kZstdMagic.size()) return {};
      return head.starts_with(kZstdMagic) ? inflate(bytes) : sink(bytes);
    }));
    if (pending > 0) return fail(Code::Corrupt, "the object is truncated: its compressed data breaks off");
    return head.size() < kZstdMagic.size() ? sink(head) : Result<>();
  };
}

}  // namespace etcdop::backup
