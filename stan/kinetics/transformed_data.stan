int noise_start = (P + Q) * K + B * C * K_beta;
int correlation_start = noise_start + K_noise;
array[Q * K] int noise_of_sd; // where to find the noise SD that goes with each participant SD
for (j in 1 : Q * K) {
  noise_of_sd[j] = noise_start + (j - 1) % K_noise + 1;
}
