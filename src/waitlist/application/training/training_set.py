from waitlist.application.training.plan import (
    LONGEST_HORIZON,
    USUAL_HORIZON,
    TrainingPlan,
    TrainingSet,
    training_rows,
)

__all__ = ["LONGEST_HORIZON", "USUAL_HORIZON", "TrainingPlan", "TrainingSet", "training_rows"]
