// Antibody kinetics, and a hazard of infection that follows each person's latent level:
// h(t) = h0(t) exp(x gamma + alpha (level(t) - centre_level)), with h0 constant within periods.
//
// The hazard's parameters end the shared ones: each period's log h0, gamma, and alpha if it is free.
functions {
  #include functions/curve.stan
  #include functions/hierarchy.stan
  #include functions/censoring.stan
  #include functions/coordinates.stan
  #include functions/hazard.stan
  #include functions/exposure.stan
}
data {
  #include kinetics/data.stan

  int<lower=1, upper=K> biomarker; // the one that the hazard follows
  real centre_level;
  int<lower=1> M; // periods
  int<lower=0> D; // columns of the hazard's design
  matrix[N, D] hazard_X;
  int<lower=0, upper=1> alpha_is_free;
  real fixed_alpha;

  // Exact events. Their levels are the N_latent last of the kinetics' rows.
  vector[M + D] event_totals; // the count in each period, then the sum of hazard_X

  // Spans of one person's time within one period, in days since exposure and in order of start.
  int<lower=1> S;
  array[S] int<lower=1, upper=N> piece_person;
  array[S] int<lower=1, upper=M> piece_period;
  vector[S] piece_start;
  vector[S] piece_end;
  vector<lower=0, upper=1>[S] piece_is_free; // known to be free of infection

  // The other pieces make up the windows that hold an event, as the rows of a sparse matrix.
  int<lower=0> W;
  int<lower=W, upper=S> S_window;
  array[S_window] int<lower=1, upper=S> window_piece;
  array[W + 1] int<lower=1, upper=S_window + 1> window_start;
}
transformed data {
  #include kinetics/transformed_data.stan
  int hazard_start = G - M - D - alpha_is_free;
}
parameters {
  vector[G] raw;
  matrix[N, E] u;
}
transformed parameters {
  #include kinetics/transformed_parameters.stan
}
model {
  #include kinetics/model.stan

  real alpha = alpha_is_free ? sum(shared[G : G]) : fixed_alpha;
  target += dot_product(event_totals, shared[hazard_start + 1 : hazard_start + M + D]);
  if (N_latent > 0) {
    target += alpha * (sum(level[size(series) - N_latent + 1 : size(series)]) - N_latent * centre_level);
  }

  vector[N] log_ratio = alpha * (theta_1[ : , biomarker] - centre_level); // at the exposure
  if (D > 0) {
    log_ratio = log_ratio + hazard_X * shared[hazard_start + M + 1 : hazard_start + M + D];
  }
  vector[S] hazard = exp(shared[hazard_start + 1 : hazard_start + M])[piece_period]
                     .* integrated_hazard_ratio(curve, alpha, log_ratio, theta_2[ : , biomarker],
                            theta_3[ : , biomarker], theta_4[ : , biomarker], theta_5[ : , biomarker],
                            theta_6[ : , biomarker], piece_person, piece_start, piece_end);
  target += -dot_product(piece_is_free, hazard);
  if (W > 0) {
    vector[W] window_hazard = csr_matrix_times_vector(W, S, ones_vector(S_window), window_piece,
                                                      window_start, hazard);
    target += window_log_likelihood(window_hazard, ones_vector(W));
  }
}
