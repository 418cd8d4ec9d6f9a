# Goluguri et al. 2023. `reported` is the paper's accuracy in percent on its first data set.
title: ATRLeNet
data: UCI's 120 rice photos (data=rice_uci), and a Kaggle set for the swarms
data_name: rice_uci
headline: ATRLeNet filtered
folds: 5
protocol: {times: 2, test: 0.2, one_vs_rest: true}
set: {experiment: atr_lenet, detector: none, swarm: none}

runs:
  ATRLeNet filtered: {set: {detector: oabcc, swarm: all}, reported: 95.12}
  ATRLeNet raw: {set: {filter: none, detector: oabcc, swarm: all}, reported: 85.53}
  ATRLeNet network only: {set: {filter: none}}
  ATRLeNet no detector: {}
  ANN raw: {set: {model: mlp, filter: none}, reported: 61.35}
  KNN raw: {set: {model: knn, filter: none}, reported: 66.26}
  SVM raw: {set: {model: svm, filter: none}, reported: 73.28}
  LeNet raw: {set: {model: lenet, filter: none}, reported: 74.86}
  ANN filtered: {set: {model: mlp}, reported: 76.71}
  KNN filtered: {set: {model: knn}, reported: 78.15}
  SVM filtered: {set: {model: svm}, reported: 82.47}
  LeNet filtered: {set: {model: lenet}, reported: 88.15}
  # The paper's figures for the swarms are on its second data set.
  Adam alone: {swarm_of: ATRLeNet filtered}
  PSO: {swarm_of: ATRLeNet filtered, reported: 78.72}
  AFSO: {swarm_of: ATRLeNet filtered, reported: 83.72}
  CSO: {swarm_of: ATRLeNet filtered, reported: 86.09}
  WSSO: {swarm_of: ATRLeNet filtered, reported: 88.62}
  EAFSO: {swarm_of: ATRLeNet filtered, reported: 98.82}

tables:
  - kind: accuracy
    name: raw
    caption: Raw photos (the paper's Table 1).
    runs: &raw [ANN raw, KNN raw, SVM raw, LeNet raw, ATRLeNet raw]
  - kind: accuracy
    name: filtered
    caption: Filtered photos (the paper's Table 3).
    runs: &filtered [ANN filtered, KNN filtered, SVM filtered, LeNet filtered, ATRLeNet filtered]
  - kind: accuracy
    name: swarms
    caption: Five swarms on the last layer, beside Adam (the paper's Figure 10, reported on the second set).
    runs: [Adam alone, PSO, AFSO, CSO, WSSO, EAFSO]
  - kind: accuracy
    name: parts
    caption: The network, then with the filter, then with the detector and a swarm too.
    runs: [ATRLeNet network only, ATRLeNet no detector, ATRLeNet filtered]
  - {kind: scores, name: raw_scores, caption: Raw photos (the paper's Table 1)., runs: *raw}
  - {kind: scores, name: filtered_scores, caption: Filtered photos (the paper's Table 3)., runs: *filtered}

figures:
  - {kind: filter, name: filter, caption: The filter's steps (the paper's Figures 4 to 6).}
  - {kind: detector, name: detector, caption: "Found boxes (solid) and the boxes it is scored against."}
  - {kind: accuracies, name: filtered, caption: Filtered photos (the paper's Figure 8)., runs: *filtered}
  - {kind: swarms, name: swarms, caption: The swarms in the first fold (the paper's Figure 10).}
