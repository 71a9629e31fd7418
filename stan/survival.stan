// Proportional hazards on a baseline that is constant within periods. One period is the
// exponential model. The rows arrive as sufficient statistics, so the cost follows the number of
// distinct covariate patterns and windows, and not the number of people.
//
// Time is in units of the crude mean time to an event, so nothing here depends on the user's unit.
functions {
  #include functions/hazard.stan
}
data {
  int<lower=1> K; // periods
  int<lower=0> C; // design columns
  int<lower=1> P; // distinct covariate patterns
  matrix[P, C] X; // the design, without its intercept
  matrix<lower=0>[P, K] time_at_risk; // known to be free of the event
  vector[K + C] event_totals; // over exact events: the count in each period, then the sum of X

  // Left- and interval-censored events.
  int<lower=0> W; // distinct windows
  array[W] int<lower=1, upper=P> window_pattern;
  matrix<lower=0>[W, K] window_time;
  vector<lower=1>[W] window_count;

  // Normal priors on the log baseline hazards, and then on the log hazard ratios.
  int<lower=K + C, upper=K + C> G;
  vector[G] prior_mean;
  vector<lower=0>[G] prior_sd;
  vector<lower=0, upper=0>[G] positive;

  // The sampler's coordinates, which leave the posterior as it is: see functions/coordinates.stan.
  // No parameter is positive, so the map is linear and its Jacobian is constant.
  vector<lower=0>[G] unit;
  vector[G] centre;
  matrix[G, G] whitening;
  real typical_log_likelihood; // Taken off, so that the energy keeps its decimals in the output.
}
parameters {
  vector[G] raw;
}
transformed parameters {
  vector[G] shared = unit .* (centre + whitening * raw);
}
model {
  shared ~ normal(prior_mean, prior_sd);

  vector[K] baseline_hazard = exp(shared[1 : K]);
  vector[P] hazard_ratio;
  if (C > 0) {
    hazard_ratio = exp(X * shared[K + 1 : G]);
  } else {
    hazard_ratio = ones_vector(P);
  }
  target += dot_product(event_totals, shared) - typical_log_likelihood;
  target += -sum(cumulative_hazard(time_at_risk, baseline_hazard, hazard_ratio));
  if (W > 0) {
    target += window_log_likelihood(
        cumulative_hazard(window_time, baseline_hazard, hazard_ratio[window_pattern]), window_count);
  }
}
