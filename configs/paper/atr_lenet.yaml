# Goluguri et al. 2023. `reported` figures are the paper's, in percent, for each of its data sets.
title: ATRLeNet
data:
  rice_uci: UCI's 120 rice photos (data=rice_uci)
  rice_kaggle: Huy Minh Do's 2,839 rice photos on Kaggle (data=rice_kaggle)
data_name: rice_uci
counts:
  rice_uci: {Bacterial leaf blight: [40], Brown spot: [40], Leaf smut: [40], All: [120]}
  # The paper gives no count for each class. Its 5,942 may include the first data set.
  rice_kaggle: {All: [2839, 5942]}
headline: ATRLeNet filtered
folds: 5
protocol:
  words: >-
    The paper roughly doubles its photos by flips and rotations, and cross-validates. It leaves the
    order open; we double first, which leaks. It names no number of folds, no grouping and no
    validation part. It does not define its accuracy, which fits counting one class against the rest.
  times: 2
  one_vs_rest: true
# The text leaves open how boxes reach the network. Here each is classified on its own.
set: {experiment: atr_lenet_cells, swarm: none}
cpu: {}

runs:
  ATRLeNet filtered:
    set: &eafso {swarm: all, swarm.keep: eafso}
    reported:
      rice_uci: {accuracy: 95.12, precision: 92.43, f1: 88.58, recall: 91.88, specificity: 95.79}
      rice_kaggle: {accuracy: 98.82, precision: 95.68, f1: 95.27, recall: 95.71, specificity: 99.21}
  ATRLeNet raw:
    set: {<<: *eafso, filter: none}
    reported:
      rice_uci: {accuracy: 85.53, precision: 82.23, f1: 78.46, recall: 81.29, specificity: 85.57}
      rice_kaggle: {accuracy: 88.61, precision: 85.39, f1: 81.62, recall: 84.45, specificity: 88.73}
  ANN raw:
    set: {<<: &whole {detector: none, data.size: 256}, model: mlp, filter: none}
    reported:
      rice_uci: {accuracy: 61.35, precision: 52.33, f1: 53.04, recall: 53.04, specificity: 74.07}
      rice_kaggle: {accuracy: 64.43, precision: 55.49, f1: 56.20, recall: 56.2, specificity: 77.23}
  KNN raw:
    set: {<<: *whole, model: knn, filter: none}
    reported:
      rice_uci: {accuracy: 66.26, precision: 55.52, f1: 56.47, recall: 55.31, specificity: 71.24}
      rice_kaggle: {accuracy: 69.34, precision: 58.68, f1: 59.63, recall: 58.47, specificity: 74.4}
  SVM raw:
    set: {<<: *whole, model: svm, filter: none}
    reported:
      rice_uci: {accuracy: 73.28, precision: 65.47, f1: 66.92, recall: 66.91, specificity: 77.73}
      rice_kaggle: {accuracy: 76.36, precision: 68.63, f1: 70.08, recall: 70.07, specificity: 80.89}
  LeNet raw:
    set: {model.options.atrous: false, filter: none}
    reported:
      rice_uci: {accuracy: 74.86, precision: 69.32, f1: 68.64, recall: 68.56, specificity: 77.49}
      rice_kaggle: {accuracy: 77.94, precision: 72.48, f1: 71.8, recall: 71.72, specificity: 80.65}
  ANN filtered:
    set: {<<: *whole, model: mlp}
    reported:
      rice_uci: {accuracy: 76.71, precision: 70.33, f1: 71.02, recall: 71.67, specificity: 84.52}
      rice_kaggle: {accuracy: 84.05, precision: 81.37, f1: 81.01, recall: 80.76, specificity: 85.63}
  KNN filtered:
    set: {<<: *whole, model: knn}
    reported:
      rice_uci: {accuracy: 78.15, precision: 69.01, f1: 68.58, recall: 69.35, specificity: 82.85}
      rice_kaggle: {accuracy: 85.67, precision: 80.54, f1: 79.43, recall: 79.54, specificity: 89.26}
  SVM filtered:
    set: {<<: *whole, model: svm}
    reported:
      rice_uci: {accuracy: 82.47, precision: 76.13, f1: 75.18, recall: 74.83, specificity: 86.82}
      rice_kaggle: {accuracy: 91.71, precision: 88.35, f1: 88.07, recall: 88.19, specificity: 94.17}
  LeNet filtered:
    set: {model.options.atrous: false}
    reported:
      rice_uci: {accuracy: 88.15, precision: 83.43, f1: 82.87, recall: 82.91, specificity: 91.17}
      rice_kaggle: {accuracy: 93.45, precision: 90.41, f1: 90.07, recall: 90.24, specificity: 95.38}
  ATRLeNet on one crop:
    set: {experiment: atr_lenet, swarm: eafso, swarm.keep: eafso}
    cpu: {train.steps: 500, train.batch_size: 16, train.eval_every: 50}
    note: The other reading, in which the network sees one 256 px crop around all the boxes.
  Adam alone: {swarm_of: ATRLeNet filtered}
  PSO: {swarm_of: ATRLeNet filtered, reported: {rice_kaggle: 78.72}}
  AFSO: {swarm_of: ATRLeNet filtered, reported: {rice_kaggle: 83.72}}
  CSO: {swarm_of: ATRLeNet filtered, reported: {rice_kaggle: 86.09}}
  WSSO: {swarm_of: ATRLeNet filtered, reported: {rice_kaggle: 88.62}}
  EAFSO: {swarm_of: ATRLeNet filtered, reported: {rice_uci: 95.12, rice_kaggle: 98.82}}

claims:
  - {says: The filter helps, beats: {ATRLeNet filtered: [ATRLeNet raw]}}
  - {says: ATRLeNet beats LeNet, beats: {ATRLeNet filtered: [LeNet filtered]}}
  - says: ATRLeNet beats ANN, KNN and SVM
    beats: {ATRLeNet filtered: [ANN filtered, KNN filtered, SVM filtered]}
  - {says: EAFSO beats PSO, beats: {EAFSO: [PSO]}}
  - {says: "EAFSO beats AFSO, CSO and WSSO", beats: {EAFSO: [AFSO, CSO, WSSO]}}
  - {says: EAFSO beats Adam alone, beats: {EAFSO: [Adam alone]}}

tables:
  - {kind: counts, name: counts, caption: Photos in each class.}
  - kind: accuracy
    name: raw
    caption: &raw_caption
      rice_uci: Raw photos (the paper's Table 1).
      rice_kaggle: Raw photos (the paper's Table 2).
    runs: &raw [ANN raw, KNN raw, SVM raw, LeNet raw, ATRLeNet raw]
  - kind: accuracy
    name: filtered
    caption: &filtered_caption
      rice_uci: Filtered photos (the paper's Table 3).
      rice_kaggle: Filtered photos (the paper's Table 4).
    runs: &filtered [ANN filtered, KNN filtered, SVM filtered, LeNet filtered, ATRLeNet filtered,
                     ATRLeNet on one crop]
  - kind: accuracy
    name: swarms
    caption:
      rice_uci: >-
        Five swarms on the last layer, beside Adam alone. The paper compares them on its second data
        set only (its Figure 10), from 78.72 for PSO to 98.82 for EAFSO.
      rice_kaggle: Five swarms on the last layer, beside Adam alone (the paper's Figure 10).
    runs: [Adam alone, PSO, AFSO, CSO, WSSO, EAFSO]
  - kind: scores
    name: raw_scores
    caption: *raw_caption
    runs: *raw
    scores: &scores [precision, f1, recall, specificity]
  - {kind: scores, name: filtered_scores, caption: *filtered_caption, runs: *filtered, scores: *scores}

figures:
  - {kind: filter, name: filter, caption: The filter's steps (the paper's Figures 4 to 6).}
  - {kind: detector, name: detector, caption: "Found boxes (solid) and the boxes it is scored against."}
  - kind: beside
    name: filtered
    caption:
      rice_uci: Filtered photos (the paper's Figure 8).
      rice_kaggle: Filtered photos (the paper's Figure 9).
    runs: *filtered
  - {kind: swarms, name: swarms, caption: The swarms in the first fold (the paper's Figure 10).}
