package gateway

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"strings"

	"github.com/awp-edge/awp-edge/internal/statedir"
	"github.com/awp-edge/awp-edge/runtime/internal/auth"
)

// loadTokens keeps each token across restarts, so that policies on other machines need not be told again.
func loadTokens(dir *statedir.Claim) (tokens auth.Tokens, err error) {
	for file, token := range map[string]*string{
		dir.AgentToken(): &tokens.Agent, dir.ObserverToken(): &tokens.Observer, dir.OperatorToken(): &tokens.Operator,
	} {
		stored, err := os.ReadFile(file)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return tokens, err
		}
		*token = cmp.Or(strings.TrimSpace(string(stored)), auth.NewToken())
	}
	tokens.Agent = cmp.Or(os.Getenv("AWP_TOKEN"), tokens.Agent)
	return tokens, nil
}

func storeTokens(dir *statedir.Claim, tokens auth.Tokens) error {
	return errors.Join(
		dir.Write(dir.AgentToken(), []byte(tokens.Agent+"\n")),
		dir.Write(dir.ObserverToken(), []byte(tokens.Observer+"\n")),
		dir.Write(dir.OperatorToken(), []byte(tokens.Operator+"\n")),
	)
}
