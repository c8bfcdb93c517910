// The calls that llamacpp_adapter.py makes. They are compiled against the build's own header, whose structs change from
// release to release. Those that can fail return null or false, after llama.cpp has printed why.
#include <llama.h>

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <vector>

// llama_decode is the one call that old and new releases share.
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

extern "C" {

llama_model* ridge_load_model(const char* file) {
  llama_log_set(
      [](ggml_log_level level, const char* text, void* /*unused*/) {
        if (level == GGML_LOG_LEVEL_ERROR) std::fputs(text, stderr);
      },
      nullptr);
  llama_backend_init();
  llama_model_params settings = llama_model_default_params();
  settings.n_gpu_layers = 0;
  return llama_model_load_from_file(file, settings);
}

int ridge_vocabulary(const llama_model* model) { return llama_vocab_n_tokens(llama_model_get_vocab(model)); }

// As llama-bench sets one up.
llama_context* ridge_make_context(llama_model* model, int length, int batch, int threads, bool flash_attention,
                                  bool f32_cache) {
  llama_context_params settings = llama_context_default_params();
  settings.n_ctx = length;
  settings.n_batch = settings.n_ubatch = batch;
  settings.n_threads = settings.n_threads_batch = threads;
  settings.flash_attn_type = flash_attention ? LLAMA_FLASH_ATTN_TYPE_ENABLED : LLAMA_FLASH_ATTN_TYPE_DISABLED;
  settings.type_k = settings.type_v = f32_cache ? GGML_TYPE_F32 : GGML_TYPE_F16;
  settings.op_offload = false;
  settings.swa_full = false;
  return llama_init_from_model(model, settings);
}

// Forgets the tokens from `position` on. A recurrent model can forget only all of them.
bool ridge_rewind(llama_context* context, int position) {
  return llama_memory_seq_rm(llama_get_memory(context), 0, position == 0 ? -1 : position, -1);
}

bool ridge_save_sequence(llama_context* context, const char* file) {
  return llama_state_seq_save_file(context, file, 0, nullptr, 0) > 0;
}

bool ridge_restore_sequence(llama_context* context, const char* file) {
  llama_token none = 0;
  std::size_t count = 0;
  return llama_state_seq_load_file(context, file, 0, &none, 0, &count) > 0;
}

// Adds tokens to the sequence, `step` at a time. With `all_logits`, it writes those of every token there.
bool ridge_feed(llama_context* context, llama_token* tokens, int count, int step, float* all_logits) {
  const int vocabulary = ridge_vocabulary(llama_get_model(context));
  std::vector<std::int8_t> wanted(all_logits != nullptr ? step : 0, 1);
  for (int first = 0; first < count; first += step) {
    llama_batch batch = llama_batch_get_one(tokens + first, std::min(step, count - first));
    if (all_logits != nullptr) batch.logits = wanted.data();
    if (llama_decode(context, batch) != 0) return false;
    llama_synchronize(context);
    for (int i = 0; all_logits != nullptr && i < batch.n_tokens; ++i) {
      all_logits = std::copy_n(llama_get_logits_ith(context, i), vocabulary, all_logits);
    }
  }
  return true;
}

const float* ridge_last_logits(llama_context* context) { return llama_get_logits_ith(context, -1); }

}  // extern "C"
