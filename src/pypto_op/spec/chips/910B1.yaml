# Theoretical peaks, worked out from these sources. None was measured by this project.
#
# [1] lib/configs/A2A3.ini in the pypto 0.2.0 wheel, for Ascend910B1: 24 cube and 48 vector cores at 1850 MHz. A cycle
#     takes a 16x16x16 block on a cube core (16x32x16 for int8), and 128 16-bit values on a vector core.
# [2] github.com/hicann/asc-devkit, docs/zh/guide/operator_practice/performance_analysis/analyze_performance_data.md:
#     about 1.8 TB/s, and 11.06 TOPS of float32 on the vector cores. It does not name its chip, but the second figure
#     is what [1] gives at 1800 MHz, counting a multiply-add as two. It also quotes 0.8 TB/s for another chip.
# [3] github.com/zzc0721/torch-performance-test-data/issues/109: on a 910B2, float32 matmul reached 84.5 TFLOPS and
#     float16 314.5, so float32 is taken as a quarter of float16.
name: Ascend 910B1
source: peaks from PyPTO's platform file; bandwidth from Ascend C's guide; float32 cube rate from a public 910B2 test
memory_gb_per_s: 1800  # [2]
cube_tflops: {float16: 363.7, bfloat16: 363.7, int8: 727.4, float32: 90.9}  # [1], and [3] for float32
vector_tflops: {float16: 22.7, float32: 11.4, bfloat16: 11.4}  # [1]; its vector arithmetic lacks bfloat16, so as float32
