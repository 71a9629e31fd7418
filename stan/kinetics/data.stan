int<lower=1> N; // participants
int<lower=1> K; // biomarkers
int<lower=0> C; // design columns
matrix[N, C] X; // the design, without its intercept

// The curve.
int<lower=1, upper=3> curve; // two slopes, one slope or a power law
int<lower=4> P; // its parameters; the first is the baseline

// The hierarchy.
int<lower=0, upper=P> Q; // parameters with participant effects
int<lower=0, upper=P> B; // parameters with covariate effects
array[P] int<lower=0, upper=Q> varying; // each one's participant effect, or 0 for none
array[P] int<lower=0, upper=B> shifted; // each one's covariate effects, or 0 for none
int<lower=1, upper=K> K_beta; // 1 if the biomarkers share the covariate effects, or K
int<lower=1, upper=K> blocks; // 1 if they share a participant's effects, or K if those correlate
int<lower=Q * blocks, upper=Q * blocks> E; // effects of each participant

// The noise.
int<lower=1, upper=2> noise; // Normal or Student-t
int<lower=1, upper=K> K_noise; // 1 if the biomarkers share its SD, or K

// Measurements in log2 units: exact rows, then those beyond a limit, then those in an interval.
int<lower=0> N_exact;
int<lower=0> N_tail;
int<lower=0> N_interval;
array[K_noise, 3] int<lower=0> row_count; // Within each kind, the rows go by noise SD.
int<lower=0> N_latent; // further rows, whose levels a model that builds on this one needs
array[N_exact + N_tail + N_interval + N_latent] int<lower=1, upper=N * K> series;
vector<lower=0>[size(series)] time; // since exposure, and 0 for any before it
vector[N_exact] reading;
vector[N_tail] limit;
vector<lower=-1, upper=1>[N_tail] side; // -1 below the limit, 1 above it
vector[N_interval] midpoint;
vector<lower=0>[N_interval] half_width;

// Normal priors on the shared parameters, truncated at zero for the positive ones. Their order is
// population values, participant SDs, covariate effects, noise SDs, the correlation's free
// parameters, and those of any model that builds on this one. The biomarker changes fastest.
int<lower=(P + Q) * K + B * C * K_beta + K_noise + choose(blocks, 2)> G;
vector[G] prior_mean;
vector<lower=0>[G] prior_sd;
vector<lower=0>[G] prior_floor; // only for a noise SD x: it adds -(floor / x)^2 / 2
vector<lower=0, upper=1>[G] positive;

// The sampler's coordinates, which leave the posterior as it is: see functions/coordinates.stan.
vector<lower=0>[G] unit;
vector[G] centre;
matrix[G, G] whitening;
vector[G] anchor; // the point of approximation, on the scale where effects add
matrix<lower=0>[N, E] u_scale;
array[(E * (E + 1)) %/% 2] matrix[N, K %/% blocks] information;
array[E] matrix[N, K %/% blocks] score;
int<lower=0> J;
array[E] matrix[N, J] pull;
array[E, J] int<lower=1, upper=G> pulled;
matrix[J, K %/% blocks] pull_weight;
