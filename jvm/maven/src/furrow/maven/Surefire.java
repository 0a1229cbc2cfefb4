package furrow.maven;

import static furrow.maven.Json.object;
import static furrow.maven.Reflection.call;
import static furrow.maven.Reflection.has;

import java.io.File;
import java.io.FileInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.StringReader;
import java.lang.reflect.Field;
import java.net.URL;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import org.apache.maven.artifact.Artifact;
import org.apache.maven.execution.MojoExecutionEvent;
import org.apache.maven.project.MavenProject;

/** One configured execution of Surefire. Where it can, this has Surefire's own code work out a value. */
final class Surefire {
    private static final String[] PROVIDER_SERVICES = {
        "META-INF/services/org.apache.maven.surefire.api.provider.SurefireProvider",
        "META-INF/services/org.apache.maven.surefire.providerapi.SurefireProvider",
    };

    private final MojoExecutionEvent event;
    private final Object mojo;
    private final ClassLoader loader;
    private final Map<String, Field> fields;

    Surefire(MojoExecutionEvent event) {
        this.event = event;
        mojo = event.getMojo();
        loader = mojo.getClass().getClassLoader();
        fields = Reflection.fields(mojo);
    }

    /** Every parameter that is set and holds plain data. */
    Map<String, Object> parameters() {
        Map<String, Object> parameters = new LinkedHashMap<>();
        for (String name : fields.keySet()) {
            Object value = get(name);
            if (value instanceof File) {
                parameters.put(name, ((File) value).getAbsolutePath());
            } else if (isPlain(value) && !name.endsWith("ArtifactMap") && !name.equals("pluginContext")) {
                parameters.put(name, value);
            }
        }
        return parameters;
    }

    private static boolean isPlain(Object value) {
        return value instanceof String || value instanceof Number || value instanceof Boolean
                || value instanceof Object[] || value instanceof List || value instanceof Map;
    }

    void skip() {
        try {
            fields.get("skip").set(mojo, true);
        } catch (IllegalAccessException e) {
            throw new IllegalStateException(e);
        }
    }

    /** What the parameters lead to. */
    Object inspect() throws Exception {
        MavenProject project = event.getProject();
        Object toolchain = call(mojo, "getToolchain");
        return object(
                "class_path", classPath(),
                "scanned_dependencies", scannedDependencies(),
                "toolchain_java", toolchain == null ? null : call(toolchain, "findTool", "java"),
                "own_artifact", Artifacts.resolved(Collections.singleton(project.getArtifact())).get(0),
                "dependencies", Artifacts.resolved(project.getArtifacts()),
                "plugin_artifacts", Artifacts.resolved(((Map<?, ?>) get("pluginArtifactMap")).values()),
                "plugin_dependencies", Artifacts.declared(event.getExecution().getPlugin().getDependencies()),
                "providers", providers(),
                "project_properties", project.getProperties(),
                "user_properties", event.getSession().getUserProperties(),
                "file_properties", fileProperties(),
                "platform_parameters", platformParameters());
    }

    /** Sorts the class path into what the module with this descriptor requires, and the rest. */
    Object splitModules(String descriptor) throws Exception {
        Class<?> requests = loader.loadClass("org.codehaus.plexus.languages.java.jpms.ResolvePathsRequest");
        List<?> paths = classPath();
        Object request = call(requests, has(requests, "ofStrings", paths) ? "ofStrings" : "withStrings", paths);
        call(request, "setMainModuleDescriptor", descriptor);
        for (String option : Arrays.asList("setIncludeAllProviders", "setIncludeStatic")) {
            if (has(request, option, true)) {
                call(request, option, true);
            }
        }
        Object result = call(call(mojo, "getLocationManager"), "resolvePaths", request);
        return object(
                "name", call(call(result, "getMainModuleDescriptor"), "name"),
                "class_path", call(result, "getClasspathElements"),
                "module_path", ((Map<?, ?>) call(result, "getModulepathElements")).keySet());
    }

    private List<?> classPath() throws Exception {
        Object path = call(mojo, "generateTestClasspath");
        return (List<?>) call(has(path, "toClasspath") ? call(path, "toClasspath") : path, "getClassPath");
    }

    private List<File> scannedDependencies() throws Exception {
        List<File> files = new ArrayList<>();
        String[] patterns = (String[]) get("dependenciesToScan");
        if (patterns != null) {
            Class<?> scanner = loader.loadClass("org.apache.maven.plugin.surefire.util.DependencyScanner");
            List<Artifact> candidates = event.getProject().getTestArtifacts();
            for (Object match : (List<?>) call(scanner, "filter", candidates, Arrays.asList(patterns))) {
                files.add(match instanceof File ? (File) match : ((Artifact) match).getFile());
            }
        }
        return files;
    }

    /** The provider classes that the plugin's dependencies offer. */
    private List<String> providers() throws IOException {
        List<String> names = new ArrayList<>();
        for (String service : PROVIDER_SERVICES) {
            for (URL url : Collections.list(loader.getResources(service))) {
                // Each line is a class name, so it reads as a key, and comments are dropped.
                names.addAll(load(url.openStream()).stringPropertyNames());
            }
        }
        return names;
    }

    /** Surefire only warns of a file that is missing. */
    private Properties fileProperties() throws IOException {
        File file = (File) get("systemPropertiesFile");
        return file != null && file.isFile() ? load(new FileInputStream(file)) : new Properties();
    }

    private Properties platformParameters() throws IOException {
        Properties parameters = new Properties();
        Properties provider = (Properties) get("properties");
        if (provider != null) {
            parameters.load(new StringReader(provider.getProperty("configurationParameters", "")));
        }
        return parameters;
    }

    private static Properties load(InputStream source) throws IOException {
        try (InputStream in = source) {
            Properties properties = new Properties();
            properties.load(in);
            return properties;
        }
    }

    /** Null for a parameter that this version lacks. */
    private Object get(String name) {
        try {
            return fields.containsKey(name) ? fields.get(name).get(mojo) : null;
        } catch (IllegalAccessException e) {
            throw new IllegalStateException(e);
        }
    }
}
