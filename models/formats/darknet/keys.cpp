#include "models/formats/darknet/keys.h"

#include <algorithm>

#include "support/error.h"
#include "support/text.h"

namespace ridge::darknet {
namespace {

// Each is a list of words.
struct Keys {
  std::string_view read;
  std::string_view unsupported;  // unless they are 0
  std::string_view harmless;
};

const Keys& keys_of_section(const std::string& type) {
  static const Keys none;
  static const std::map<std::string, Keys> table = {
      {"activation", {"activation"}},
      {"connected", {"activation batch_normalize output"}},
      {"convolutional",
       {"activation antialiasing batch_normalize cbn dilation filters flipped groups pad padding share_index size "
        "stride stride_x stride_y",
        "binary coordconv xnor", "reverse"}},
      {"crop", {"crop_height crop_width noadjust"}},
      {"local_avgpool", {"padding size stride stride_x stride_y", "", "pad"}},
      {"maxpool",
       {"antialiasing maxpool_depth out_channels padding size stride stride_x stride_y", "maxpool_zero_nonmax", "pad"}},
      {"net", {"channels height inputs width"}},
      {"reorg", {"reverse stride", "extra flatten"}},
      {"reorg3d", {"stride", "reverse"}},
      {"route", {"group_id groups layers"}},
      {"sam", {"activation from"}},
      {"scale_channels", {"activation from scale_wh"}},
      {"shortcut", {"activation alpha beta from weights_normalization weights_type"}},
      {"softmax", {"groups spatial temperature", "tree"}},
      {"upsample", {"scale stride"}},
  };
  return table.contains(type) ? table.at(type) : none;
}

constexpr std::string_view kUnsupportedAnywhere = "dontload dontloadscales numload";

// These serve training or scheduling. They are accepted in any section, since they end up in the wrong one where a
// section's header was commented out.
constexpr std::string_view kHarmlessAnywhere =
    "B1 B2 adam adversarial_lr angle aspect assisted_excitation attention augment_speed badlabels_rejection_percentage "
    "batch bin_output blur burn_in burnin_update center clip contrastive contrastive_color contrastive_jit_flip cutmix "
    "decay dont_update dontsave dot dropblock dropblock_size dropblock_size_abs dropblock_size_rel dynamic_minibatch "
    "ema_alpha eps equidistant_point exposure flip gamma gaussian_noise grad_centr hue label_smooth_eps learning_rate "
    "learning_rate_min letter_box loss_scale max_batches max_chart_loss max_crop max_ratio min_crop min_ratio mixup "
    "momentum mosaic mosaic_bound noloss noobj notruth num_sigmas_reject_badlabels onlyforward optimized_memory policy "
    "power probability random ratio resize_step rotate saturation scale scales seq_scales sequential_subdivisions "
    "sgdr_cycle sgdr_mult shift show_receptive_field smooth step steps stopbackward stream stretch stretch_sway "
    "subdivisions sway thresh time_steps track train_only_bn truth try_fix_nan type unsupervised use_cuda_graph "
    "wait_stream weights_reject_freq workspace_size_limit_MB";

bool lists(std::string_view list, std::string_view key) { return std::ranges::count(words(list), key) > 0; }

// Only its size matters to a trained network, so no other key can be a misspelling that does.
bool is_sized_net(const Section& section) {
  const auto has = [&](const char* key) { return section.values.contains(key); };
  return section.type == "net" && has("channels") && has("height") && has("width");
}

}  // namespace

std::string operator_name(const Section& section) {
  for (const std::string_view list : {kUnsupportedAnywhere, keys_of_section(section.type).unsupported}) {
    for (const std::string_view key : words(list)) {
      if (section.text(std::string(key), "0") != "0") return fmt::format("{} with {}", section.type, key);
    }
  }
  return section.type;
}

void refuse_unknown_keys(const Section& section) {
  if (is_sized_net(section)) return;
  const Keys& keys = keys_of_section(section.type);
  const std::array known = {keys.read, keys.unsupported, keys.harmless, kUnsupportedAnywhere, kHarmlessAnywhere};
  for (const auto& entry : section.values) {
    const std::string& key = entry.first;
    if (std::ranges::any_of(known, [&](std::string_view list) { return lists(list, key); })) continue;
    const std::vector<std::string_view> read = words(keys.read);

    fail_unknown("key", printable(key), {read.begin(), read.end()});
  }
}

}  // namespace ridge::darknet
