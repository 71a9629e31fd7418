// Antibody kinetics from censored measurements: a curve for each participant and biomarker,
// around population curves that covariates shift.
//
// All is whole-vector code that `stanc --O1` keeps in its fast struct-of-arrays layout. One
// unsupported call, such as append_row or to_matrix, loses that layout throughout. It also
// inlines functions by repeating each argument wherever it is used, so arguments are variables.
functions {
  #include functions/curve.stan
  #include functions/hierarchy.stan
  #include functions/censoring.stan
  #include functions/coordinates.stan
}
data {
  #include kinetics/data.stan
}
transformed data {
  #include kinetics/transformed_data.stan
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
}
