name: ai_challenger
