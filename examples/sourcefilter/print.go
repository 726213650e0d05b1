package main

import (
	"io"

	"go.yaml.in/yaml/v3"

	"github.com/dialfence/dialfence/denycode"
)

// printFormats are the values of --print.
var printFormats = []string{"rules", "nginx", "nginx-http", "nginx-server", "haproxy", "traefik"}

func printRules(w io.Writer, rules denycode.Rules, c *config) error {
	text, err := render(rules, c)
	if err != nil {
		return err
	}
	_, err = io.WriteString(w, text)
	return err
}

func render(rules denycode.Rules, c *config) (string, error) {
	switch c.print {
	case "rules":
		return rules.String() + "\n", nil
	case "haproxy":
		return rules.HAProxy(c.id, &c.filter)
	case "traefik":
		return renderTraefik(rules, c)
	}
	nginx, err := rules.Nginx(c.id, &c.filter)
	switch c.print {
	case "nginx-http":
		return nginx.HTTP, err
	case "nginx-server":
		return nginx.Server, err
	}
	return "# In the http block:\n" + nginx.HTTP + "\n# First in the server block:\n" + nginx.Server, err
}

// renderTraefik returns a file for Traefik's file provider.
func renderTraefik(rules denycode.Rules, c *config) (string, error) {
	list, err := rules.Traefik(&c.filter)
	if err != nil {
		return "", err
	}
	var file struct {
		HTTP struct {
			Middlewares map[string]map[string]denycode.TraefikIPAllowList
		}
	}
	file.HTTP.Middlewares = map[string]map[string]denycode.TraefikIPAllowList{c.id: {"ipAllowList": list}}
	text, err := yaml.Marshal(file)
	return string(text), err
}
