extends: hrsid_official
title: HRSID split by scene, so that no test ship is seen in training

train: {split: by_scene, validation: 0}
