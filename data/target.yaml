# An example for --target. The key stays in the environment or in .env; leave the last line out if there is none.
target:
  endpoint: http://127.0.0.1:8000/v1
  model: Qwen3-Coder-30B-A3B-Instruct
  credentials_ref: env:VLLM_API_KEY
