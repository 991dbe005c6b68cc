# An example of a method in another language: draws from a linear model's predictive distribution.
#   sfumato export-splits --dataset yacht --out splits
#   Rscript methods/linear.R splits
#   sfumato import splits --method r-linear
set.seed(0)
for (folder in dirname(Sys.glob(file.path(commandArgs(TRUE)[1], "*", "*", "train.csv")))) {
  model <- lm(y ~ ., read.csv(file.path(folder, "train.csv")))
  at <- predict(model, read.csv(file.path(folder, "test.csv")), se.fit = TRUE)
  noise <- matrix(rt(1000 * length(at$fit), at$df), ncol = 1000)
  draws <- at$fit + sqrt(at$se.fit^2 + at$residual.scale^2) * noise
  write.table(draws, file.path(folder, "samples.csv"), sep = ",", row.names = FALSE, col.names = FALSE)
}
