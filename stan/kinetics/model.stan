target += log_jacobian;
shared ~ normal(prior_mean, prior_sd);
vector[K_noise] noise_sd = shared[noise_start + 1 : correlation_start];
target += -0.5 * sum(square(prior_floor[noise_start + 1 : correlation_start] ./ noise_sd));
if (E > 0) {
  target += effects_log_density(z, shared, correlation_start, blocks);
}

// The curve's parameters, in its own order. An array of them would lose the fast layout.
matrix[N, K] theta_1 = by_series(1, K, K_beta, blocks, shared, z, X, varying, shifted);
matrix[N, K] theta_2 = by_series(2, K, K_beta, blocks, shared, z, X, varying, shifted);
matrix[N, K] theta_3 = by_series(3, K, K_beta, blocks, shared, z, X, varying, shifted);
matrix[N, K] theta_4 = by_series(4, K, K_beta, blocks, shared, z, X, varying, shifted);
matrix[N, K] theta_5 = by_series(5, K, K_beta, blocks, shared, z, X, varying, shifted);
matrix[N, K] theta_6 = by_series(6, K, K_beta, blocks, shared, z, X, varying, shifted);
vector[size(series)] level = curve_level(curve, theta_1, theta_2, theta_3, theta_4, theta_5,
                                         theta_6, series, time);
target += censored_log_likelihood(noise, level, noise_sd, row_count, reading, limit, side,
                                  midpoint, half_width);
